/* What every public function shares: a context around its body, its inputs, and its output. */
#pragma once

#include "io/writer.h"
#include "rabbet.h"

typedef struct rb_call rb_call;

/* Appends `"name":value` members, separated by commas, to `report`. The time is added for it. */
typedef rb_status (*rb_call_body)(rb_ctx *ctx, rb_call *call, const void *arguments,
                                  rb_buffer *report);

/* Runs `body` on a thread of its own. After RB_RETYPE, or a refusal of input that was opened as
 * `provisional`, runs it again in an emptied arena, without guessing. `inputs` (ending with NULL;
 * may be NULL) are all that the body opens; the call takes over their Arrow streams. */
rabbet_status rb_call_run(rabbet_call *settings, const rabbet_input *const *inputs,
                          rb_call_body body, const void *arguments);

/* Notes that the body took a short cut that could change a message, so that a refusal restarts it.
 * Returns false, and the body must go the long way, once it has been restarted and where an input
 * is an Arrow stream. */
bool rb_call_guess(rb_call *call);

/* Once the last input is open, warns of the columns in --types that none had. */
RB_CHECKED rb_status rb_call_note_types(rb_ctx *ctx, rb_call *call, rb_schema types,
                                        const rb_stream *input);

/* Keeps the call's memory until rb_call_release(call), which any thread may call. */
void rb_call_retain(rb_call *call);
void rb_call_release(void *call);

/* Adds the user's options to `options`. */
RB_CHECKED rb_status rb_read_options_apply(rb_ctx *ctx, const rabbet_read_options *user,
                                           rb_read_options *options);
/* The input's path if it is a stored table, or NULL. */
const char *rb_input_stored_table(const rabbet_input *input);

/* Opens files, an Arrow stream or a stored table. `needs` holds what the operation knows (keys,
 * expected types, places, and `provisional` if it can start again); the user's options are added.
 */
RB_CHECKED rb_status rb_call_open(rb_ctx *ctx, rb_call *call, const rabbet_input *input,
                                  rb_read_options needs, rb_stream **out);

/* Whether a body that has begun to write `output` can start again. */
bool rb_output_can_restart(const rabbet_output *output);

/* Sets the folders and columns from --partition-by. */
RB_CHECKED rb_status rb_partitioning_parse(rb_ctx *ctx, const char *list, rb_partitioning *out);

enum { RB_REPORT_ROOM = 256 };

/* Runs `result` into `output`, and reports "rows", leaving room for a few more numbers so that
 * nothing need fail once the output has appeared. `changed` is that of rb_partitioning. */
RB_CHECKED rb_status rb_call_deliver(rb_ctx *ctx, rb_call *call, rb_stream *result,
                                     const rabbet_output *output, rb_stream *changed,
                                     rb_buffer *report);
