#include "tracer/format/stack.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* What V8 shows of a function that it has not compiled. */
static const char interpreter[] = "Builtins_InterpreterEntryTrampoline";

/* Frames of shared libraries and of Node itself tell users less than the first of their own. */
static bool is_plumbing(const char *frame)
{
    static const char *const prefixes[] = {"?", "v8::", "node::", "Builtins_", "uv_", "non-virtual thunk", "std::", "void node::"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(frame, prefixes[i]))
            return true;
    }
    return g_str_has_suffix(frame, "]") || strstr(frame, " node:");
}

char *tms_stack_place(const char *stack)
{
    g_auto(GStrv) frames = g_strsplit(stack, "\n", -1);
    const char *named = NULL;
    for (char **frame = frames; *frame; frame++) {
        if (strcmp(*frame, TMS_JIT_FRAME) == 0 || strcmp(*frame, interpreter) == 0)
            return g_strdup(TMS_JIT_PLACE);
        if (!is_plumbing(*frame))
            return g_strdup(*frame);
        if (!named && **frame != '?')
            named = *frame;
    }
    return g_strdup(named ? named : frames[0] ? frames[0] : "");
}

char *tms_stack_with_callback(const char *sampled, const char *callback)
{
    if (!sampled)
        return g_strdup(callback);
    const char *script = strstr(sampled, TMS_JIT_FRAME);
    const char *interpreted = strstr(sampled, interpreter);
    if (!script || (interpreted && interpreted < script))
        script = interpreted;
    return script ? g_strdup_printf("%.*s%s", (int)(script - sampled), sampled, callback) : g_strdup(sampled);
}
