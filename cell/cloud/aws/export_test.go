package aws

// OpenWithClock is Open for tests that move time.
var OpenWithClock = open
