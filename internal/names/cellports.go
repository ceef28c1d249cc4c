package names

// The range of the cell node's proxy ports, which lead to tunnelled pods. It is below Linux's range of ephemeral ports.
const (
	FirstCellProxyPort = 20000
	LastCellProxyPort  = 29999
)
