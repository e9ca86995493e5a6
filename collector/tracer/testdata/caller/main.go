// A Go program that waits for the GPU once through cgo and once through purego.
package main

/*
#include <dlfcn.h>
#include <stdlib.h>
int stub_launch(const char *name);
void stub_sync(unsigned id, unsigned stream, unsigned event);
static void start_tracer(void) { ((int (*)())dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection"))(); }
static void launch(void) { stub_launch("kernel"); }
*/
import "C"

import "github.com/ebitengine/purego"

const streamSynchronize, noEvent = 6, 1<<32 - 1

//go:noinline
func throughCgo() {
	C.stub_sync(streamSynchronize, 7, noEvent)
}

//go:noinline
func throughPurego(synchronize func(id, stream, event uint32)) {
	synchronize(streamSynchronize, 8, noEvent)
}

func main() {
	C.start_tracer()
	C.launch()
	var synchronize func(id, stream, event uint32)
	purego.RegisterLibFunc(&synchronize, purego.RTLD_DEFAULT, "stub_sync")
	throughCgo()
	throughPurego(synchronize)
	C.exit(0)
}
