package names

// The ports at which the cell node stands in for tunnelled pods. They are below those of outgoing connections.
const (
	FirstCellDoor = 20000
	LastCellDoor  = 29999
)
