package aws

// OpenWithClock is Open for tests that move time.
var OpenWithClock = open

// TerminateBatch is the most ids in one call.
const TerminateBatch = terminateBatch

// Scrub is what AWS's messages go through.
var Scrub = scrub
