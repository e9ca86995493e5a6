package chrometrace

import (
	"fmt"
	"math"

	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// maxPropertyBytes keeps large members, such as the profiler's own log and lists of process groups, out of the
// metadata.
const maxPropertyBytes = 1024

// maxHeaderBytes limits the metadata as a whole.
const maxHeaderBytes = 64 << 10

// readProperty handles one top-level member other than traceEvents.
func (r *reader) readProperty(key []byte, value loosejson.Value) error {
	switch string(key) {
	case "baseTimeNanoseconds":
		base, ok := value.Int()
		if !ok || base < 0 || base > timeline.MaxTimeNS {
			return fmt.Errorf("baseTimeNanoseconds is %.40s, which is not a Unix time", value)
		}
		r.trace.TimeBaseNS = base
	case "host_name":
		r.trace.Host = value.Text()
	case "deviceProperties":
		for properties := range value.Elements() {
			r.trace.Devices = append(r.trace.Devices, parseDevice(len(r.trace.Devices), properties))
		}
	case "distributedInfo":
		for key, value := range value.Members() {
			if key == "rank" {
				r.trace.Rank = optInt32(value)
			} else {
				r.addToMetadata([]byte(key), value)
			}
		}
	default:
		r.addToMetadata(key, value)
	}
	return nil
}

func (r *reader) addToMetadata(key []byte, value loosejson.Value) {
	if len(key)+len(value) <= maxPropertyBytes && len(r.header) < maxHeaderBytes {
		r.header.addStrict(key, value)
	}
}

func parseDevice(position int, properties loosejson.Value) schemas.Device {
	d := schemas.Device{Device: int32(position)}
	limits := map[string]*schemas.Opt[int32]{
		"computeMajor": &d.ComputeMajor, "computeMinor": &d.ComputeMinor, "numSms": &d.SMs, "warpSize": &d.WarpSize,
		"maxThreadsPerBlock": &d.ThreadsPerBlock, "maxThreadsPerMultiprocessor": &d.ThreadsPerSM,
		"regsPerMultiprocessor": &d.RegistersPerSM, "sharedMemPerBlockOptin": &d.SharedBytesPerBlock,
		"sharedMemPerMultiprocessor": &d.SharedBytesPerSM, "maxSharedMemoryPerMultiProcessor": &d.SharedBytesPerSM,
	}
	for key, value := range properties.Members() {
		switch limit := limits[key]; {
		case limit != nil:
			*limit = optInt32(value)
		case key == "id" && optInt32(value).Valid:
			d.Device = optInt32(value).V
		case key == "name":
			d.Name = value.Text()
		case key == "totalGlobalMem":
			d.MemoryBytes = optInt64(value)
		}
	}
	return d
}

func optInt64(value loosejson.Value) schemas.Opt[int64] {
	if n, ok := value.Int(); ok {
		return schemas.Some(n)
	}
	return schemas.Opt[int64]{}
}

func optInt32(value loosejson.Value) schemas.Opt[int32] {
	if n, ok := value.Int(); ok && n >= math.MinInt32 && n <= math.MaxInt32 {
		return schemas.Some(int32(n))
	}
	return schemas.Opt[int32]{}
}
