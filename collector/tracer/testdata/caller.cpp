// A C++ program that waits for the GPU in two places. It starts the tracer as the CUDA driver does.
#include <cstdlib>
#include <dlfcn.h>

extern "C" int stub_launch(const char *name);
// As in a CUDA runtime that is linked statically, whose functions have symbols and no lines.
extern "C" int cudaStreamSynchronize(unsigned stream);

static volatile int steps;

namespace model {
struct Solver {
    __attribute__((always_inline)) void wait() {
        cudaStreamSynchronize(7); // password=hunter2
        steps = steps + 1;
    }
    __attribute__((noinline)) void step() {
        stub_launch("kernel");
        wait();
    }
};
}

int main() {
    ((int (*)())dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection"))();
    model::Solver solver;
    for (int i = 0; i < 3; i++) solver.step();
    cudaStreamSynchronize(8);
    return 0;
}
