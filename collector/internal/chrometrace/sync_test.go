package chrometrace

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/schemas"
)

const syncTrace = `[
{"ph":"X","cat":"cuda_runtime","name":"cudaEventRecord","pid":5,"tid":5,"ts":10,"dur":2,"args":{"correlation":1}},
{"ph":"X","cat":"cuda_runtime","name":"cudaStreamWaitEvent","pid":5,"tid":5,"ts":20,"dur":2,"args":{"correlation":2}},
{"ph":"X","cat":"cuda_sync","name":"Stream Sync","pid":0,"tid":24,"ts":31,"dur":1,"args":{"stream":24,"correlation":3}},
{"ph":"X","cat":"cuda_runtime","name":"cudaStreamSynchronize","pid":5,"tid":5,"ts":30,"dur":2,"args":{"correlation":3}},
{"ph":"X","cat":"cuda_sync","name":"Event Sync","pid":0,"tid":-1,"ts":41,"dur":1,"args":{"wait_on_stream":-1,"wait_on_cuda_event_record_corr_id":-1,"stream":-1,"correlation":4}},
{"ph":"X","cat":"cuda_runtime","name":"cudaEventSynchronize","pid":5,"tid":5,"ts":40,"dur":2,"args":{"correlation":4}},
{"ph":"X","cat":"cuda_sync","name":"Context Sync","pid":0,"tid":-1,"ts":51,"dur":1,"args":{"stream":4294967295,"correlation":5}},
{"ph":"X","cat":"cuda_runtime","name":"cudaDeviceSynchronize","pid":5,"tid":5,"ts":50,"dur":2,"args":{"correlation":5}},
{"ph":"X","cat":"cuda_sync","name":"Stream Wait Event","pid":0,"tid":24,"ts":21,"dur":1,"args":{"wait_on_stream":20,"wait_on_cuda_event_record_corr_id":1,"stream":24,"correlation":2}}]`

// waits lists the calls that have a sync record. A missing value is "-".
func waits(ops []schemas.HostOp) (all []string) {
	text := func(id schemas.Opt[int64]) string {
		if !id.Valid {
			return "-"
		}
		return fmt.Sprint(id.V)
	}
	for _, op := range ops {
		if op.Stream.Valid || op.WaitStream.Valid || op.WaitCorrelation.Valid {
			all = append(all, strings.Join([]string{op.Name, text(op.Stream), text(op.WaitStream), text(op.WaitCorrelation)}, " "))
		}
	}
	return all
}

func TestSyncRecordJoinsItsCallWhereverItIsInTheFile(t *testing.T) {
	r, err := read(syncTrace)
	if diff := cmp.Diff([]string{"cudaStreamWaitEvent 24 20 1", "cudaStreamSynchronize 24 - -"}, waits(r.host)); err != nil || diff != "" || len(r.host) != 5 {
		t.Error(len(r.host), err, diff)
	}
}

func TestMergedRanksKeepTheirOwnSyncRecordsAndMemoryEvents(t *testing.T) {
	rank := func(number, at int, call, record string) string {
		return fmt.Sprintf(`
{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":"[TP0%[1]d] 5","tid":5,"ts":1,"dur":2,"args":{"correlation":1}},
{"ph":"X","cat":"kernel","name":"k","pid":"[TP0%[1]d] 0","tid":7,"ts":5,"dur":2,"args":{"device":0,"correlation":1}},
{"ph":"X","cat":"cuda_runtime","name":%[3]q,"pid":"[TP0%[1]d] 5","tid":5,"ts":%[2]d,"dur":2,"args":{"correlation":3}},
{"ph":"X","cat":"cuda_sync","name":"Sync","pid":"[TP0%[1]d] 0","tid":7,"ts":%[2]d,"dur":1,"args":{%[4]s}},
{"ph":"i","name":"[memory]","pid":"[TP0%[1]d] 5","tid":5,"ts":4,"args":{"Device Type":1,"Device Id":0,"Bytes":512}}`, number, at, call, record)
	}
	r, err := read("[" + rank(0, 10, "cudaGetDevice", `"stream":9,"correlation":8`) + "," +
		rank(1, 20, "cudaStreamWaitEvent", `"stream":7,"wait_on_stream":8,"wait_on_cuda_event_record_corr_id":2,"correlation":3`) + "]")
	if diff := cmp.Diff([]string{fmt.Sprint("cudaStreamWaitEvent 7 8 ", 1<<processShift+2)}, waits(r.host)); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	if len(r.memory) != 2 || r.memory[0].Device != 0 || r.memory[1].Device != 1 || r.gpu[1].Device != 1 {
		t.Errorf("%+v", r.memory)
	}
}
