// What the tracer uses of CPython's C API, from version 3.9 on. It is looked up at run time, and no
// layout of an object is assumed, so one build serves every version.
#include "tracer.h"

#include <sys/types.h>

typedef struct object object;
typedef struct thread_state thread_state;
typedef struct interpreter interpreter;

// PyMethodDef, which is part of the stable ABI.
struct method {
    const char *name;
    object *(*function)(object *self, object *arguments);
    int flags;
    const char *doc;
};
enum { METH_VARARGS = 1 };

#define PYTHON_API(F)                                                          \
    F(int, Py_IsInitialized, (void))                                           \
    F(int, Py_AtExit, (void (*)(void)))                                        \
    F(int, Py_AddPendingCall, (int (*)(void *), void *))                       \
    F(void, Py_IncRef, (object *))                                             \
    F(void, Py_DecRef, (object *))                                             \
    F(object *, Py_BuildValue, (const char *, ...))                            \
    F(void, PyErr_Clear, (void))                                               \
    F(interpreter *, PyInterpreterState_Main, (void))                          \
    F(interpreter *, PyInterpreterState_Head, (void))                          \
    F(thread_state *, PyThreadState_New, (interpreter *))                      \
    F(thread_state *, PyThreadState_Get, (void))                               \
    F(object *, PyThreadState_GetFrame, (thread_state *))                      \
    F(thread_state *, PyEval_SaveThread, (void))                               \
    F(void, PyEval_RestoreThread, (thread_state *))                            \
    F(object *, PyFrame_GetBack, (object *))                                   \
    F(object *, PyFrame_GetCode, (object *))                                   \
    F(int, PyFrame_GetLineNumber, (object *))                                  \
    F(object *, PySys_GetObject, (const char *))                               \
    F(object *, PyImport_GetModuleDict, (void))                                \
    F(object *, PyModule_New, (const char *))                                  \
    F(int, PyModule_AddStringConstant, (object *, const char *, const char *)) \
    F(object *, PyCFunction_NewEx, (struct method *, object *, object *))      \
    F(void *, PyCFunction_GetFunction, (object *))                             \
    F(object *, PyObject_GetAttr, (object *, object *))                        \
    F(object *, PyObject_GetAttrString, (object *, const char *))              \
    F(object *, PyObject_CallObject, (object *, object *))                     \
    F(object *, PyObject_CallMethod, (object *, const char *, const char *, ...)) \
    F(int, PyObject_IsTrue, (object *))                                        \
    F(object *, PyWeakref_NewRef, (object *, object *))                        \
    F(object *, PyDict_GetItemString, (object *, const char *))                \
    F(int, PyDict_SetItemString, (object *, const char *, object *))           \
    F(int, PyDict_DelItemString, (object *, const char *))                     \
    F(int, PyDict_Next, (object *, ssize_t *, object **, object **))           \
    F(ssize_t, PyDict_Size, (object *))                                        \
    F(int, PyList_Append, (object *, object *))                                \
    F(object *, PyList_GetItem, (object *, ssize_t))                           \
    F(object *, PyTuple_GetItem, (object *, ssize_t))                          \
    F(unsigned long, PyLong_AsUnsignedLongMask, (object *))                    \
    F(object *, PyUnicode_InternFromString, (const char *))                    \
    F(const char *, PyUnicode_AsUTF8AndSize, (object *, ssize_t *))            \
    F(object *, PyUnicode_AsEncodedString, (object *, const char *, const char *)) \
    F(int, PyBytes_AsStringAndSize, (object *, const char **, ssize_t *))

#define DECLARE(result, name, parameters) result(*name) parameters;
extern struct python_api { PYTHON_API(DECLARE) } py;
#undef DECLARE

// The body of a FRAME_SAMPLE. python.go reads it.
struct sample {
    int64_t at_ns, period_ns;
    uint32_t thread; // as CUPTI numbers it
    uint16_t stack;  // a slot that a FRAME_STACK has filled
    bool main_thread, collecting;
};

// python_stack.c. The caller holds the GIL, which also guards that file's state.
bool python_stack_prepare(int minor_version);
// Drops the weak references to code objects, before the interpreter ends.
void python_stack_release(void);
// Sends a sample of the stack whose innermost frame is given. It keeps no reference to any frame.
void python_stack_put(object *frame, struct sample sample);
