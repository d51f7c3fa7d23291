/* Reading stored versions. A plain change needs only the head: it ends the old version by its
 * surrogate key, without ever seeing it. */
#include "kernel/history/piece.h"

static bool differs_from_head(const rb_piece *piece, int32_t k, rb_treatment treatment,
                              const rb_event *event) {
    return piece->shape->treats[treatment] &&
           !rb_digest_equal(rb_piece_digest(piece, treatment, event->state),
                            rb_piece_digest_or_head(piece, k, treatment, RB_NO_ROW));
}

static int64_t versions_to_read(const rb_piece *piece, int32_t k) {
    const rb_shape *shape = piece->shape;
    const rb_key_work *key = &piece->keys[k];
    const rb_head *head = &piece->heads[k];
    if (!key->event_count || head->sk == RB_NO_ID || (!shape->history && !head->current))
        return 0;
    if (key->late)
        return INT64_MAX;
    bool needs_last = false;
    bool overwrites_all = false;
    bool changes = !head->current; /* after a delete, even the old values open a version */
    for (const rb_event *event = key->events; event < key->events + key->event_count; event++) {
        if (event->state == RB_NO_ROW)
            continue;
        bool upsert = event->op == RB_OP_UPSERT;
        changes |= !upsert || differs_from_head(piece, k, RB_TRACKED, event);
        needs_last |=
            shape->history && (head->placeholder || (changes && event->time <= head->since));
        needs_last |= changes && piece->merge->changes.push;
        if (!upsert)
            continue;
        needs_last |= shape->treats[RB_FIXED] && (changes || piece->merge->partial);
        needs_last |= differs_from_head(piece, k, RB_OVERWRITTEN_IN_CURRENT, event);
        overwrites_all = differs_from_head(piece, k, RB_OVERWRITTEN, event);
    }
    return overwrites_all ? INT64_MAX : needs_last;
}

static rb_status read_version(rb_ctx *ctx, const rb_piece *piece, rb_row location,
                              rb_stored_version *version) {
    const rb_stored *stored = &piece->merge->stored;
    int64_t number;
    RB_TRY(rb_stack_int(ctx, stored->rows, RB_ROWS_SK, location, RB_NO_ID, &version->sk));
    RB_TRY(rb_stack_int(ctx, stored->rows, RB_ROWS_VERSION, location, 0, &number));
    RB_TRY(rb_stack_int(ctx, stored->rows, RB_ROWS_FROM, location, 0, &version->from));
    RB_TRY(
        rb_stack_int(ctx, stored->rows, RB_ROWS_PREVIOUS, location, RB_NO_ID, &version->previous));
    version->number = (int32_t)number;
    version->to = RB_OPEN_END;
    rb_row end = RB_NO_ROW;
    if (piece->shape->history)
        RB_TRY(rb_stack_locate(ctx, stored->ends, version->sk, &end));
    return end == RB_NO_ROW
               ? RB_OK
               : rb_stack_int(ctx, stored->ends, RB_ENDS_TO, end, RB_OPEN_END, &version->to);
}

/* Where a closed version ended is not known from its head, and does not matter. */
static rb_stored_version version_of_head(const rb_head *head) {
    return (rb_stored_version){.sk = head->sk,
                               .previous = RB_NO_ID,
                               .from = INT64_MIN,
                               .to = head->current ? RB_OPEN_END : head->since,
                               .row = RB_NO_ROW,
                               .number = (int32_t)head->version};
}

rb_status rb_piece_read_versions(rb_ctx *ctx, rb_piece *piece) {
    const rb_stack *rows = piece->merge->stored.rows;
    rb_row_list read = {0};
    for (int32_t k = 0; k < piece->key_count && rows; k++) {
        int64_t before = read.count;
        RB_TRY(rb_follow_chain(ctx, rows, RB_ROWS_PREVIOUS, piece->heads[k].sk,
                               versions_to_read(piece, k), &read));
        piece->keys[k].stored_count = (int32_t)(read.count - before);
    }
    rb_row first;
    RB_TRY(rb_piece_add_payloads(ctx, piece, rows, RB_ROWS_DATA, read.rows, read.count, &first));
    rb_stored_version *versions;
    RB_ALLOC(ctx, versions, read.count + piece->key_count);
    int64_t next = 0;
    for (int32_t k = 0; k < piece->key_count; k++) {
        rb_key_work *key = &piece->keys[k];
        const rb_head *head = &piece->heads[k];
        key->stored = versions;
        for (int32_t i = key->stored_count - 1; i >= 0; i--, next++) {
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the counts add up to read.count
            RB_TRY(read_version(ctx, piece, read.rows[next], &versions[i]));
            versions[i].row = first + next;
        }
        if (!key->stored_count && head->sk != RB_NO_ID && (piece->shape->history || head->current))
            versions[key->stored_count++] = version_of_head(head);
        versions += key->stored_count;
    }
    return RB_OK;
}
