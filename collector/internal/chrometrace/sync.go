package chrometrace

import (
	"cmp"
	"slices"

	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/schemas"
)

// syncRecord is a cuda_sync event, which says what the API call with the same correlation id waited for.
type syncRecord struct {
	correlation, startNS                int64
	stream, waitStream, waitCorrelation schemas.Opt[int64]
}

// syncRecords keeps a file's records until the file ends, because a record may come before its call or long after it.
type syncRecords []syncRecord

func (s *syncRecords) add(e *event) {
	var record syncRecord
	var correlation schemas.Opt[int64]
	for _, arg := range e.args {
		switch string(arg.key) {
		case "correlation":
			correlation = knownID(arg.value)
		case "stream":
			record.stream = knownID(arg.value)
		case "wait_on_stream":
			record.waitStream = knownID(arg.value)
		case "wait_on_cuda_event_record_corr_id":
			record.waitCorrelation = knownID(arg.value)
		}
	}
	if start, _, ok := e.interval(); ok && correlation.Valid {
		record.correlation, record.startNS = correlation.V, start
		*s = append(*s, record)
	}
}

// knownID treats CUPTI's invalid id as missing. The profiler writes it as a signed or an unsigned 32-bit -1.
func knownID(value loosejson.Value) schemas.Opt[int64] {
	if id := optInt64(value); id.V >= 0 && id.V != 1<<32-1 {
		return id
	}
	return schemas.Opt[int64]{}
}

func compareSyncRecords(a, b syncRecord) int {
	return cmp.Or(cmp.Compare(a.correlation, b.correlation), cmp.Compare(a.startNS, b.startNS))
}

// roundingNS is how far times in whole microseconds can put a record outside its call.
const roundingNS = 1000

// describe adds to an API call what its record says. The records must be sorted by compareSyncRecords. In a merged
// trace, the ranks have the same correlation ids, so the record must also begin during the call.
func (s syncRecords) describe(call *schemas.HostOp, merged bool) {
	if call.Kind != schemas.HostAPI || !call.Correlation.Valid {
		return
	}
	recorded := call.Correlation.V & (1<<processShift - 1)
	at, _ := slices.BinarySearchFunc(s, syncRecord{correlation: recorded, startNS: call.StartNS - roundingNS}, compareSyncRecords)
	if at == len(s) || s[at].correlation != recorded || merged && s[at].startNS > call.EndNS+roundingNS {
		return
	}
	call.Stream, call.WaitStream, call.WaitCorrelation = s[at].stream, s[at].waitStream, s[at].waitCorrelation
	if call.WaitCorrelation.Valid {
		call.WaitCorrelation.V += call.Correlation.V - recorded
	}
}
