// Turns Python frames into the text of a FRAME_STACK, which is sent only if the collector lacks it.
// The text has "line US file US function RS" for each frame, from the innermost outward.
#include "python.h"

#include <dlfcn.h>
#include <string.h>

enum {
    STACK_SLOTS = 1 << 13,
    PLACE_SLOTS = 1 << 12,
    // A deeper stack keeps this many frames at each end: the work is at one, and the user's code at the other.
    END_FRAMES = 100,
    MAX_FILE_BYTES = 1024,
    MAX_FUNCTION_BYTES = 256,
    MAX_FRAME_BYTES = 16 + MAX_FILE_BYTES + MAX_FUNCTION_BYTES,
    STACK_BYTES = 64 << 10,
};
static const char UNIT_SEPARATOR = 0x1f, RECORD_SEPARATOR = 0x1e;

static object *file_attribute, *function_attribute;
static uint64_t stack_hashes[STACK_SLOTS];

// Finding a frame's line takes a search through its function. So the hash of each frame's text is remembered, by its
// code object and its position in that.
static struct place {
    object *code;
    // A weak reference to the code, which raises generation when the code is freed and its address can be reused.
    object *watcher;
    uint64_t hash;
    int position;
    unsigned generation;
} places[PLACE_SLOTS];
static unsigned generation;
static object *code_freed;
static int (*position_of)(object *frame);

static object *on_code_freed(object *self, object *arguments) {
    (void)self, (void)arguments;
    generation++;
    return py.Py_BuildValue("");
}

bool python_stack_prepare(int minor_version) {
    static struct method freed_method = {"gpudyno_forget_code", on_code_freed, METH_VARARGS, NULL};
    code_freed = py.PyCFunction_NewEx(&freed_method, NULL, NULL);
    position_of = minor_version >= 11 ? dlsym(RTLD_DEFAULT, "PyFrame_GetLasti") : py.PyFrame_GetLineNumber;
    file_attribute = py.PyUnicode_InternFromString("co_filename");
    function_attribute = py.PyUnicode_InternFromString(minor_version >= 11 ? "co_qualname" : "co_name");
    return code_freed && position_of && file_attribute && function_attribute;
}

void python_stack_release(void) {
    for (struct place *place = places; place < places + PLACE_SLOTS; place++) py.Py_DecRef(place->watcher);
    memset(places, 0, sizeof places);
}

// Appends a string attribute of a code object, and a separator.
static char *append_attribute(char *end, object *code, object *attribute, ssize_t max_bytes, char separator) {
    object *string = py.PyObject_GetAttr(code, attribute), *encoded = NULL;
    ssize_t bytes = 0;
    const char *text = string ? py.PyUnicode_AsUTF8AndSize(string, &bytes) : NULL;
    if (!text) { // a path need not be UTF-8
        py.PyErr_Clear();
        if (string) encoded = py.PyUnicode_AsEncodedString(string, "utf-8", "surrogateescape");
        if (!encoded || py.PyBytes_AsStringAndSize(encoded, &text, &bytes) != 0) py.PyErr_Clear(), text = "";
    }
    end = mempcpy(end, text, strnlen(text, max_bytes));
    *end++ = separator;
    py.Py_DecRef(encoded), py.Py_DecRef(string);
    return end;
}

static char *append_number(char *end, unsigned number) {
    if (number >= 10) end = append_number(end, number / 10);
    *end = '0' + number % 10;
    return end + 1;
}

static char *append_frame(char *end, object *frame) {
    int line = py.PyFrame_GetLineNumber(frame);
    end = append_number(end, line > 0 ? line : 0);
    *end++ = UNIT_SEPARATOR;
    object *code = py.PyFrame_GetCode(frame);
    end = append_attribute(end, code, file_attribute, MAX_FILE_BYTES, UNIT_SEPARATOR);
    end = append_attribute(end, code, function_attribute, MAX_FUNCTION_BYTES, RECORD_SEPARATOR);
    py.Py_DecRef(code);
    return end;
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static uint64_t hash_of_text(object *frame) {
    char text[MAX_FRAME_BYTES];
    uint64_t hash = 1;
    for (char *at = text, *end = append_frame(text, frame); at < end; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, at, end - at < 8 ? end - at : 8);
        hash = mix(hash, word);
    }
    return hash;
}

static uint64_t hash_of(object *frame) {
    object *code = py.PyFrame_GetCode(frame);
    int position = position_of(frame);
    struct place *place = &places[mix(mix(1, (uintptr_t)code), position) % PLACE_SLOTS];
    if (place->code != code || place->position != position || place->generation != generation) {
        py.Py_DecRef(place->watcher);
        object *watcher = py.PyWeakref_NewRef(code, code_freed);
        *place = (struct place){watcher ? code : NULL, watcher, hash_of_text(frame), position, generation};
    }
    py.Py_DecRef(code);
    return place->hash;
}

// A running frame belongs to its thread, which cannot leave it without the GIL. So the result can be borrowed.
static object *caller_of(object *frame) {
    object *caller = py.PyFrame_GetBack(frame);
    py.Py_DecRef(caller);
    return caller;
}

// Lists a stack's frames from the innermost outward, without the middle of a deep one, and returns their number.
static size_t list_frames(object *frame, object *frames[2 * END_FRAMES]) {
    object *outer[END_FRAMES];
    size_t count = 0, outer_count = 0;
    for (; frame && count < END_FRAMES; frame = caller_of(frame)) frames[count++] = frame;
    for (; frame; frame = caller_of(frame)) outer[outer_count++ % END_FRAMES] = frame;
    for (size_t i = outer_count > END_FRAMES ? outer_count - END_FRAMES : 0; i < outer_count; i++) frames[count++] = outer[i % END_FRAMES];
    return count;
}

static bool put_stack(uint64_t slot, object **frames, size_t count) {
    static char text[STACK_BYTES];
    char *end = text;
    for (size_t i = 0; i < count && end < text + STACK_BYTES - MAX_FRAME_BYTES; i++) end = append_frame(end, frames[i]);
    *end = 0;
    return outbox_put(FRAME_STACK, &slot, sizeof slot, text);
}

void python_stack_put(object *frame, struct sample sample) {
    object *frames[2 * END_FRAMES];
    size_t count = list_frames(frame, frames);
    uint64_t hash = 1;
    for (size_t i = 0; i < count; i++) hash = mix(hash, hash_of(frames[i]));
    uint16_t slot = sample.stack = (hash >> 32) % STACK_SLOTS;
    if (stack_hashes[slot] != hash && put_stack(slot, frames, count)) stack_hashes[slot] = hash;
    if (stack_hashes[slot] != hash || !outbox_put(FRAME_SAMPLE, &sample, sizeof sample, NULL)) outbox_count_dropped(1);
}
