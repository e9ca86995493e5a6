// Turns Python frames into the text of a FRAME_STACK, which is sent only if the collector lacks it.
// The text has "line US file US function RS" for each frame, from the innermost outward.
#include "python.h"

#include <string.h>

enum {
    STACK_SLOTS = 1 << 13,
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

bool python_stack_prepare(int minor_version) {
    file_attribute = py.PyUnicode_InternFromString("co_filename");
    function_attribute = py.PyUnicode_InternFromString(minor_version >= 11 ? "co_qualname" : "co_name");
    return file_attribute && function_attribute;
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

// A running frame belongs to its thread, which cannot leave it without the GIL. So the result can be borrowed.
static object *caller_of(object *frame) {
    object *caller = py.PyFrame_GetBack(frame);
    py.Py_DecRef(caller);
    return caller;
}

static size_t describe(object *frame, char *text) {
    char *end = text, *last_start = text + STACK_BYTES - MAX_FRAME_BYTES;
    for (int depth = 0; frame && depth < END_FRAMES && end < last_start; depth++, frame = caller_of(frame)) end = append_frame(end, frame);
    object *outer[END_FRAMES];
    size_t count = 0;
    for (; frame; frame = caller_of(frame)) outer[count++ % END_FRAMES] = frame;
    for (size_t i = count > END_FRAMES ? count - END_FRAMES : 0; i < count && end < last_start; i++) end = append_frame(end, outer[i % END_FRAMES]);
    memset(end, 0, sizeof(uint64_t)); // ends the text, and pads its last word
    return end - text;
}

static uint64_t hash_of(const char *text, size_t bytes) {
    uint64_t hash = 1, word;
    for (size_t at = 0; at < bytes; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    return hash;
}

void python_stack_put(object *frame, struct sample sample) {
    static char text[STACK_BYTES + sizeof(uint64_t)];
    uint64_t hash = hash_of(text, describe(frame, text)), slot = (hash >> 32) % STACK_SLOTS;
    sample.stack = slot;
    if (stack_hashes[slot] != hash && outbox_put(FRAME_STACK, &slot, sizeof slot, text)) stack_hashes[slot] = hash;
    if (stack_hashes[slot] != hash || !outbox_put(FRAME_SAMPLE, &sample, sizeof sample, NULL)) outbox_count_dropped(1);
}
