package link

// The bounds of a UDP socket.
const (
	MaxSenders = maxSenders
	MaxQueued  = maxQueued
)
