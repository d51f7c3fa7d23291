#include "drivers/warehouse/times.h"

#include "kernel/text/calendar.h"
#include "kernel/text/format.h"

#define DEFAULT_OPEN_END "9999-12-31"

static int64_t ticks_per_day(const rb_type *type) {
    return type->kind == RB_DATE ? 1 : RB_SECONDS_PER_DAY * rb_units_per_second(type->unit);
}

static bool convert(rb_moment from, const rb_type *to, bool floor, int64_t *out) {
    if (from.type.kind == RB_INT64 || (from.type.utc && to->kind == RB_TIMESTAMP && !to->utc))
        return false;
    int64_t had = ticks_per_day(&from.type);
    int64_t wanted = ticks_per_day(to);
    if (wanted >= had)
        return !__builtin_mul_overflow(from.value, wanted / had, out);
    *out = rb_floor_div(from.value, had / wanted);
    return floor || *out * (had / wanted) == from.value;
}

rb_status rb_time_parse(rb_ctx *ctx, const char *option, const char *text, const rb_type *type,
                        bool floor, int64_t *out) {
    *out = 0;
    if (type->kind == RB_INT64 && rb_parse_value(type, rb_bytes_of(text), out))
        return RB_OK;
    rb_moment moment;
    RB_TRY(rb_parse_moment(ctx, option, text, &moment));
    if (type->kind != RB_INT64 && convert(moment, type, floor, out))
        return RB_OK;
    return RB_FAIL(ctx, RB_USAGE, "%s %s does not fit the table's times, which are of type %s%s",
                   option, text, rb_type_name(ctx, type),
                   moment.type.utc && !type->utc ? " and have no offset" : "");
}

const char *rb_time_text(rb_ctx *ctx, const rb_type *type, int64_t time) {
    char text[RB_SCALAR_TEXT_BYTES];
    int32_t days = (int32_t)time;
    char *end = rb_format_scalar(type, type->kind == RB_DATE ? (void *)&days : &time, text);
    const char *copy = rb_arena_copy(ctx->arena, text, (size_t)(end - text));
    return copy ? copy : "?";
}

rb_type rb_time_type_of(const rb_type *column) {
    if (column->kind == RB_DATE || column->kind == RB_TIMESTAMP)
        return (rb_type){.kind = column->kind, .unit = column->unit, .utc = column->utc};
    return RB_TYPE(rb_kind_is_integer(column->kind) ? RB_INT64 : RB_NULL);
}

rb_status rb_open_end_of(rb_ctx *ctx, const rb_definition *definition, const rb_type *type,
                         int64_t *out) {
    const char *text = rb_only(definition->open_end);
    *out = RB_OPEN_END;
    if (text ? rb_name_equal(text, "null") : type->kind == RB_INT64 || type->unit == RB_NANOS)
        return RB_OK;
    return rb_time_parse(ctx, "--open-end", text ? text : DEFAULT_OPEN_END, type, false, out);
}

rb_status rb_end_style_of(rb_ctx *ctx, const rb_draft *draft, rb_end_style *out) {
    out->inclusive = draft->definition.inclusive_end.count > 0;
    return rb_open_end_of(ctx, &draft->definition, &draft->shape.time_type, &out->open_end);
}

rb_status rb_first_valid_from_of(rb_ctx *ctx, const rb_definition *definition, const rb_type *type,
                                 int64_t *out) {
    const char *text = rb_only(definition->first_valid_from);
    *out = INT64_MAX;
    return text ? rb_time_parse(ctx, "--first-valid-from", text, type, false, out) : RB_OK;
}

rb_status rb_refuse_earlier_date(rb_ctx *ctx, const rb_draft *draft, int64_t date) {
    const rb_moment *newest = &draft->state.date;
    const char *wanted = rb_time_text(ctx, &newest->type, date);
    const char *loaded = rb_time_text(ctx, &newest->type, newest->value);
    if (!draft->state.date_loaded)
        return RB_FAIL(ctx, RB_REFUSED,
                       "the history adopted into %s reaches %s, so %s is too early; load that date "
                       "or a later one",
                       draft->path, loaded, wanted);
    return RB_FAIL(ctx, RB_REFUSED,
                   "%s has been loaded up to %s, so %s is too early; to redo it, run `rabbet "
                   "rollback %s --before-date '%s'`, then `rabbet merge` for each day from it on",
                   draft->path, loaded, wanted, draft->path, wanted);
}

/* An undo's result need not be retained if the state that it copied still is. */
static rb_status state_to_return_to(rb_ctx *ctx, const rb_draft *draft, int64_t *number) {
    *number = RB_STATE_EMPTY;
    if (!draft->exists || draft->state.origin == RB_STATE_EMPTY)
        return RB_OK;
    const rb_manifest *const *states;
    int count = 0;
    if (draft->state.origin != RB_STATE_UNREACHABLE)
        RB_TRY(rb_store_states(ctx, draft->stored, &states, &count));
    *number = draft->stored->current->number;
    for (int i = 0; i < count; i++)
        if (states[i]->number == draft->state.origin)
            *number = draft->state.origin;
    return RB_OK;
}

static rb_status begin_date(rb_ctx *ctx, rb_draft *draft, const char *date) {
    rb_manifest *state = &draft->state;
    rb_moment moment = {state->date.type, 0};
    if (moment.type.kind == RB_NULL)
        RB_TRY(rb_parse_moment(ctx, "--date", date, &moment));
    RB_TRY(rb_time_parse(ctx, "--date", date, &moment.type, false, &moment.value));
    if (state->dated && moment.value < state->date.value) {
        if (!draft->definition.event_time.count)
            return rb_refuse_earlier_date(ctx, draft, moment.value);
        /* Undoing the newest date would now take this load with it. */
        state->before_date = RB_STATE_UNREACHABLE;
        return RB_OK;
    }
    if (!state->dated || !state->date_loaded || moment.value > state->date.value)
        RB_TRY(state_to_return_to(ctx, draft, &state->before_date));
    state->date = moment;
    state->dated = state->date_loaded = true;
    return RB_OK;
}

rb_status rb_draft_begin_load(rb_ctx *ctx, rb_draft *draft, const char *date) {
    if (date)
        RB_TRY(begin_date(ctx, draft, date));
    else
        draft->state.before_date = RB_STATE_UNREACHABLE;
    draft->state.origin = RB_STATE_UNREACHABLE;
    return RB_OK;
}
