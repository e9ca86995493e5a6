// A stand-in for a CUDA runtime that is linked statically. Like the real one, it hides the names of its inner functions.
void stub_sync(unsigned id, unsigned stream, unsigned event);

static void libcudart_static_0123abcd(unsigned stream) { stub_sync(6, stream, -1); }

int cudaStreamSynchronize(unsigned stream) { return libcudart_static_0123abcd(stream), 0; }
