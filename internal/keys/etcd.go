package keys

// Replaceable annotates an etcd member's claim to allow its deletion. The manager sets it while the other members have
// a quorum without that one. Any value but the manager's means that a person has accepted the loss of the data.
const Replaceable = Prefix + "replaceable"
