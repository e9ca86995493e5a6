package chrometrace

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/schemas"
)

const memoryTrace = `[
{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":5,"tid":6,"ts":10,"dur":9},
{"ph":"i","name":"[memory]","pid":5,"tid":6,"ts":12.5,"args":{"Total Reserved":4096,"Total Allocated":1536,"Bytes":512,"Addr":99,"Device Id":1,"Device Type":1}},
{"ph":"i","name":"[memory]","pid":5,"tid":6,"ts":13,"args":{"Bytes":4,"Device Id":-1,"Device Type":0}},
{"ph":"i","name":"[memory]","pid":5,"tid":6,"ts":14,"args":{"Bytes":"many","Device Id":1,"Device Type":1}},
{"ph":"i","name":"[memory]","pid":5,"tid":6,"ts":20,"args":{"Bytes":-512,"Device Id":1,"Device Type":1}}]`

func TestKeepsTheMemoryEventsOfGPUs(t *testing.T) {
	i64 := schemas.Some[int64]
	want := []schemas.MemoryEvent{
		{
			Number: 1, TimeNS: 12500, Device: 1, PID: i64(5), Thread: i64(6), Bytes: 512, Address: i64(99), AllocatedBytes: i64(1536), ReservedBytes: i64(4096),
			ParentID: i64(1), Operator: "aten::mm",
		},
		{Number: 2, TimeNS: 20000, Device: 1, PID: i64(5), Thread: i64(6), Bytes: -512},
	}
	r, err := read(memoryTrace)
	if diff := cmp.Diff(want, r.memory); err != nil || diff != "" || r.Damaged != 1 {
		t.Error(r.Damaged, err, diff)
	}
}
