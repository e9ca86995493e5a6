package inject

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// GPUDYNO_TEST_CUDA_INCLUDES lists folders that hold cupti.h and the headers that it needs.
func TestDeclarationsMatchCUPTIsHeaders(t *testing.T) {
	folders := filepath.SplitList(os.Getenv("GPUDYNO_TEST_CUDA_INCLUDES"))
	if len(folders) == 0 {
		t.Skip("needs CUPTI's headers")
	}
	var c strings.Builder
	c.WriteString(`#include <stddef.h>
#include <cupti.h>
#include "src/records.h"
#define SAME(a, b) _Static_assert((long)(a) == (long)(b), #a " is not " #b);
#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 Kernel;
typedef CUpti_ActivityMemcpy6 Memcpy;
#else
typedef CUpti_ActivityKernel9 Kernel;
typedef CUpti_ActivityMemcpy5 Memcpy;
#endif
#if CUPTI_API_VERSION >= 22
typedef CUpti_ActivityDevice5 Device;
typedef CUpti_ActivityOverhead3 Overhead;
#else
typedef CUpti_ActivityDevice4 Device;
typedef CUpti_ActivityOverhead Overhead;
#endif
SAME(DOMAIN_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API) SAME(DOMAIN_RUNTIME, CUPTI_CB_DOMAIN_RUNTIME_API) SAME(FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
SAME(KERNEL_BYTES, offsetof(Kernel, name)) SAME(DEVICE_NAME_AT, offsetof(Device, name)) SAME(4, offsetof(CUpti_ActivityAPI, cbid))
SAME(CALLBACK_PARAMETERS_AT, offsetof(CUpti_CallbackData, functionParams)) SAME(CALLBACK_RESULT_AT, offsetof(CUpti_CallbackData, functionReturnValue))
SAME(CALLBACK_CONTEXT_AT, offsetof(CUpti_CallbackData, context))
SAME(8, offsetof(cudaEventRecord_v3020_params, stream)) SAME(8, offsetof(cuEventRecordWithFlags_params, hStream))
SAME(8, offsetof(cudaStreamWaitEvent_v3020_params, event)) SAME(8, offsetof(cuStreamWaitEvent_params, hEvent))
SAME(SITE_ENTER, CUPTI_API_ENTER) SAME(0, offsetof(CUpti_CallbackData, callbackSite)) SAME(CALLBACK_CORRELATION_AT, offsetof(CUpti_CallbackData, correlationId))
SAME(4, offsetof(Memcpy, copyKind)) SAME(5, offsetof(Memcpy, srcKind)) SAME(6, offsetof(Memcpy, dstKind))
SAME(offsetof(Memcpy, streamId), offsetof(CUpti_ActivityMemcpyPtoP4, streamId))
SAME(offsetof(Memcpy, correlationId), offsetof(CUpti_ActivityMemset4, correlationId))
`)
	for name, kind := range map[string]int{"MEMCPY": kindMemcpy, "MEMSET": kindMemset, "DRIVER": kindDriver, "RUNTIME": kindRuntime,
		"DEVICE": kindDevice, "CONCURRENT_KERNEL": kindKernel, "OVERHEAD": kindOverhead, "MEMCPY2": kindPeerCopy} {
		fmt.Fprintf(&c, "SAME(KIND_%s, CUPTI_ACTIVITY_KIND_%[1]s) SAME(KIND_%[1]s, %d)\n", name, kind)
	}
	for _, r := range []struct {
		ours          any
		theirs, bytes string
	}{
		{kernelRecord{}, "Kernel", "KERNEL_BYTES"}, {transfer{}, "Memcpy", "COPY_BYTES"}, {memsetRecord{}, "CUpti_ActivityMemset4", "COPY_BYTES"},
		{peerCopyRecord{}, "CUpti_ActivityMemcpyPtoP4", "COPY_BYTES"}, {callRecord{}, "CUpti_ActivityAPI", "SPAN_BYTES"},
		{overheadRecord{}, "Overhead", "SPAN_BYTES"}, {deviceRecord{}, "Device", "DEVICE_BYTES"},
	} {
		ours := reflect.TypeOf(r.ours)
		fmt.Fprintf(&c, "SAME(1, %d <= %s && %[2]s <= sizeof(%s))\n", ours.Size(), r.bytes, r.theirs)
		for field := range ours.Fields() {
			if name := field.Tag.Get("c"); name != "" {
				fmt.Fprintf(&c, "SAME(%d, offsetof(%s, %s)) SAME(%d, sizeof(((%[2]s *)0)->%[3]s))\n", field.Offset, r.theirs, name, field.Type.Size())
			}
		}
	}
	for _, folder := range folders {
		cc := exec.Command("cc", "-fsyntax-only", "-I", folder, "-I", ".", "-x", "c", "-")
		cc.Stdin = strings.NewReader(c.String())
		if output, err := cc.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", folder, err, output)
		}
	}
}
