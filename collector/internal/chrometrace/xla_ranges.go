package chrometrace

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// On the host, XLA writes Python frames, the user's annotations and its own ranges alike. The code here tells them apart
// by their names, and by what encloses them.

// xlaThread has the ranges of one thread of the host.
type xlaThread struct {
	lineID
	track  *track
	ranges []xlaRange
}

type xlaRange struct {
	startNS, endNS int64
	*rangeName
	metadata schemas.JSON
	// step is the number that a StepTraceAnnotation was given.
	step schemas.Opt[int64]
	// inside is set for a range that JAX or XLA made, or that lies within one.
	inside bool
}

// rangeName is what a range's name says.
type rangeName struct {
	name string
	// file is set for a frame of Python code, and frame for a built-in function too.
	file  string
	frame bool
	// internal is set for JAX's and XLA's own code. Unless it is a wrapper, what it encloses is theirs too.
	internal, wrapper bool
	// await marks the start or the end of a wait for an array. call is set for a range that is such a wait.
	await bool
	call  string
	// notable is set for an internal range that explains why the GPU has no work.
	notable bool
}

var (
	pythonFrame = regexp.MustCompile(`^\$(.+):(\d+) (\S+)$`)
	// XLA records a file's name without its folder. These are the files, and functions, through which programs enter JAX.
	jaxFrame = regexp.MustCompile(`^\$(?:(?:array|array_(?:methods|creation|constructors)|api_util|pjit|pxla|traceback_util|tree_util|ufunc_api|ufuncs|` +
		`lax|lax_numpy|reductions|tensor_contractions|sharding_impls|source_info_util|xla_bridge|prng)\.py:|` +
		`api\.py:\d+ (?:device_(?:put|get)|block_until_ready|jit$)|profiler\.py:\d+ (?:wrapper|(?:start_|stop_)?trace)$)`)
	xlaRangeName = regexp.MustCompile(`::|^(?:DevicePut|PJRT_|PjRt|ExecuteReplicated|shard_args|EagerExecute|TFE_|<UNKNOWN>|cu[A-Z])`)
	// PjitFunction calls a compiled function, and "H2D Dispatch" copies a NumPy array into pinned memory. The others are the stages of compiling.
	notableRange = regexp.MustCompile(`^(?:PjitFunction\(|H2D Dispatch$|backend_compile|trace_to_jaxpr|lower_sharding_computation$)`)
	xlaPool      = regexp.MustCompile(`^(?:pjrt_|py_xla|tf_|Host Threads/\d+$)`)
)

const blockUntilReady = "jax.block_until_ready"

func parseRangeName(name string) *rangeName {
	r := &rangeName{name: name, frame: strings.HasPrefix(name, "$")}
	switch match := pythonFrame.FindStringSubmatch(name); {
	case match != nil:
		r.name, r.file = match[1]+"("+match[2]+"): "+match[3], match[1]
		r.internal, r.wrapper = jaxFrame.MatchString(name), match[3] == "wrapper"
		if r.internal && match[3] == "block_until_ready" {
			r.call = blockUntilReady
		}
	case r.frame:
		r.name = "<built-in function " + name[max(1, strings.LastIndexByte(name, ' ')+1):] + ">"
	case name == "np.asarray(jax.Array)":
		r.internal, r.call = true, name
	default:
		r.notable, r.await = notableRange.MatchString(name), strings.HasSuffix(name, "Buffer::Await")
		r.internal = r.notable || xlaRangeName.MatchString(name)
	}
	return r
}

func (x *xlaConverter) thread(line lineID, t *track) *xlaThread {
	if x.threads[line] == nil {
		x.threads[line] = &xlaThread{lineID: line, track: t}
	}
	return x.threads[line]
}

func (x *xlaConverter) keepRange(e *event, thread *xlaThread, startNS, endNS int64) {
	name := x.name(e.name)
	if x.ranges[name] == nil {
		x.ranges[name] = parseRangeName(name)
	}
	r := xlaRange{startNS: startNS, endNS: endNS, rangeName: x.ranges[name]}
	x.metadata = x.metadata[:0]
	for _, arg := range e.args {
		switch string(arg.key) {
		case "_src": // the file of XLA's source that made the range
			r.inside = true
		case "step_num":
			r.step = optInt64(arg.value)
			fallthrough
		default:
			x.addToMetadata(arg)
		}
	}
	r.metadata = x.finishMetadata()
	thread.ranges = append(thread.ranges, r)
}

// addRanges adds the ranges of all threads as host ops.
func (x *xlaConverter) addRanges() {
	threads := slices.SortedFunc(maps.Values(x.threads), func(a, b *xlaThread) int { return cmp.Or(cmp.Compare(a.pid, b.pid), cmp.Compare(a.tid, b.tid)) })
	ownFiles, stepCounts, stepName := map[string]bool{}, map[string]int{}, ""
	for _, thread := range threads {
		thread.markInside(xlaPool.MatchString(x.lineNames[thread.lineID]))
		for _, r := range thread.ranges {
			if r.file != "" && !r.inside {
				ownFiles[r.file] = true
			}
			// If a program marks steps of several kinds, such as "train" and "eval", the commonest counts.
			if kind := r.stepKind(); r.step.Valid {
				if stepCounts[kind]++; stepCounts[kind] > stepCounts[stepName] {
					stepName = kind
				}
			}
		}
	}
	for _, r := range x.ranges {
		if r.file != "" && (r.internal || !ownFiles[r.file]) {
			r.name = "jax/" + r.name
		}
	}
	for _, thread := range threads {
		for _, r := range thread.ranges {
			op := schemas.HostOp{Kind: schemas.HostAnnotation, Name: r.name, StartNS: r.startNS, EndNS: r.endNS, Metadata: r.metadata}
			switch {
			case r.frame:
				op.Kind = schemas.HostPython
			case r.step.Valid && r.stepKind() == stepName:
				op.Name = "step " + strconv.FormatInt(r.step.V, 10)
			case r.call != "":
				continue
			case r.inside && !r.notable:
				op.Kind = schemas.HostOperator
			}
			x.addHostOp(op, thread)
		}
		x.addWaits(thread)
		thread.ranges = nil
	}
}

// stepKind is a step's name without the number that XLA's tools append.
func (r xlaRange) stepKind() string { return strings.TrimRight(r.name, " 0123456789") }

// markInside sorts a thread's ranges, and finds those of JAX and XLA. A thread of one of XLA's pools has no others.
func (t *xlaThread) markInside(pooled bool) {
	slices.SortStableFunc(t.ranges, func(a, b xlaRange) int {
		return cmp.Or(cmp.Compare(a.startNS, b.startNS), cmp.Compare(b.endNS, a.endNS))
	})
	untilNS := int64(math.MinInt64)
	for i := range t.ranges {
		r := &t.ranges[i]
		if r.inside = r.inside || r.internal || r.endNS <= untilNS || pooled && !r.frame; r.inside && !r.wrapper {
			untilNS = max(untilNS, r.endNS)
		}
	}
}

// addWaits adds an API call for each time that a thread waited for an array. JAX waits without calling CUDA.
func (x *xlaConverter) addWaits(thread *xlaThread) {
	untilNS := int64(math.MinInt64)
	for i, r := range thread.ranges {
		// A thread that waits records nothing between the two marks.
		if r.await && i+1 < len(thread.ranges) && thread.ranges[i+1].await {
			r.endNS = thread.ranges[i+1].endNS
		} else if r.call == "" {
			continue
		}
		if r.startNS >= untilNS {
			x.addHostOp(schemas.HostOp{Kind: schemas.HostAPI, Name: cmp.Or(r.call, blockUntilReady), StartNS: r.startNS, EndNS: r.endNS}, thread)
			untilNS = r.endNS
		}
	}
}
