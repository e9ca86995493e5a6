package collector

import "time"

// alignment is short beside a sampling interval, so that a fleet's hosts still fall into several groups.
const alignment = 100 * time.Millisecond

// AlignedStart returns the next whole tenth of a second, at which a host should start to sample. Hosts whose clocks agree then
// send together. That saves a hub CPU time, as it need not wake up for each message.
func AlignedStart(after time.Time) time.Time { return after.Truncate(alignment).Add(alignment) }
