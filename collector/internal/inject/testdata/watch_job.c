// Runs the schedule of --watch over a day of a made-up job, and prints each window's start, end and ops.
// The arguments are the job's start in Unix time, the time of a step, and its ops. The last op of a step is the optimizer.
#include "../src/watch.c"

#include <stdio.h>
#include <stdlib.h>

int main(int n, char **words) {
    int64_t start_ns = atoll(words[1]), step_ns = atoll(words[2]), step = atoll(words[3]), tick_ns = 50 * MILLISECOND, until_ns;
    static char names[100];
    watch_start(start_ns);
    for (int64_t at_ns = start_ns; at_ns < start_ns + 24 * 3600 * SECOND; at_ns = until_ns) {
        int64_t first_ns = at_ns, first = (at_ns - start_ns) / (step_ns / step), op = first;
        while (watch_due(at_ns, &until_ns))
            for (at_ns += tick_ns; op < (at_ns - start_ns) / (step_ns / step); op++) watch_count_op(op % step == step - 1 ? names : names + 1 + op % step % 50);
        if (at_ns > first_ns) printf("%ld %ld %ld\n", first_ns, at_ns, op - first);
    }
}
