package targetcluster

// UnroutedReason is that of the events which tell a tenant that a target's pods are on a network of their own.
const UnroutedReason = "NotRouted"
