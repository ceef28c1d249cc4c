package names

// The ports at which the cell node stands in for tunnelled pods. They are below those of outgoing connections.
const (
	FirstCellProxyPort = 20000
	LastCellProxyPort  = 29999
)
