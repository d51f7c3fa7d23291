#include "io/store/forms.h"

#include "kernel/column/dictionary.h"
#include "kernel/column/narrow.h"

/* A new form means new files, which a few rows are not worth, except to a fuzzer. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
enum { LEAST_ROWS_FOR_FORM = 1 };
#else
enum { LEAST_ROWS_FOR_FORM = 2048 };
#endif

/* The width of a column that stays as it is. */
enum { AS_IT_IS = 16 };

struct rb_forms {
    rb_schema stored;
    bool has_ids;
    rb_arena *arena;

    pthread_mutex_t lock; /* guards what follows */
    rb_form forms[RB_MAX_FORMS];
    int count;
    int32_t *widths;              /* of the newest form */
    rb_dictionary **dictionaries; /* NULL until a batch is large enough */
};

static rb_status add_form(rb_ctx *owner, rb_forms *self, const int32_t *widths) {
    static const rb_kind integers[] = {
        [1] = RB_INT8, [2] = RB_INT16, [4] = RB_INT32, [8] = RB_INT64};
    rb_form form = {self->count, .arrow.schema.count = self->stored.count};
    rb_kind *value_kinds;
    RB_ALLOC(owner, form.arrow.schema.fields, self->stored.count);
    RB_NEW(owner, value_kinds, self->stored.count);
    form.arrow.value_kinds = value_kinds;
    for (int i = 0; i < self->stored.count; i++) {
        rb_field field = self->stored.fields[i];
        if (field.type.kind == RB_BOOL || rb_kind_is_nested(field.type.kind))
            field.type = RB_TYPE(field.type.kind == RB_BOOL ? RB_UINT8 : RB_BINARY);
        if (widths)
            self->widths[i] = RB_MAX(self->widths[i], widths[i]);
        if (widths && self->widths[i] != AS_IT_IS) {
            value_kinds[i] = rb_type_width(&field.type) ? RB_NULL : field.type.kind;
            field.type = RB_TYPE(integers[self->widths[i]]);
        }
        form.arrow.schema.fields[i] = field;
    }
    RB_TRY(rb_ipc_encode_head(owner, &form.arrow, &form.head));
    self->forms[self->count++] = form;
    return RB_OK;
}

rb_status rb_forms_begin(rb_ctx *ctx, rb_schema stored, bool has_ids, rb_forms **out) {
    RB_ALLOC(ctx, *out, 1);
    **out = (rb_forms){.stored = stored,
                       .has_ids = has_ids,
                       .arena = ctx->arena,
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    RB_NEW(ctx, (*out)->widths, stored.count);
    return add_form(ctx, *out, NULL);
}

/* Together they may take an eighth of the memory that is left. */
static rb_status begin_dictionaries(rb_ctx *owner, rb_forms *self) {
    rb_dictionary **dictionaries;
    RB_NEW(owner, dictionaries, self->stored.count);
    int64_t floor = rb_memory_left(owner) / 8 * 7 + RB_DICTIONARY_BYTES;
    for (int i = 0; i < self->stored.count && rb_memory_left(owner) > floor; i++)
        if (!self->has_ids && !rb_type_width(&self->stored.fields[i].type))
            RB_TRY(rb_dictionary_begin(owner, &dictionaries[i]));
    self->dictionaries = dictionaries;
    return RB_OK;
}

static rb_status choose_form(rb_ctx *owner, rb_forms *self, const int32_t *widths, int32_t rows,
                             const rb_form **form) {
    bool fits = self->count > 1;
    for (int i = 0; i < self->stored.count; i++)
        fits &= widths[i] <= self->widths[i];
    bool adds = !fits && rows >= LEAST_ROWS_FOR_FORM && self->count < RB_MAX_FORMS;
    if (adds)
        RB_TRY(add_form(owner, self, widths));
    *form = &self->forms[fits || adds ? self->count - 1 : 0];
    return RB_OK;
}

static rb_status measure(rb_ctx *ctx, const rb_forms *self, const rb_batch *batch, int32_t *widths,
                         rb_column *codes) {
    for (int i = 0; i < self->stored.count; i++) {
        if (self->dictionaries[i])
            RB_TRY(rb_dictionary_encode(ctx, self->dictionaries[i], &batch->columns[i], batch->rows,
                                        &codes[i]));
        widths[i] = codes[i].values ? codes[i].width : AS_IT_IS;
        const rb_column *column = &batch->columns[i];
        if (!rb_kind_narrows(self->stored.fields[i].type.kind))
            continue;
        int32_t narrowest = rb_narrowest_width(column, batch->rows);
        widths[i] = narrowest < column->width ? narrowest : AS_IT_IS;
    }
    return RB_OK;
}

rb_status rb_forms_shrink(rb_ctx *ctx, rb_forms *self, rb_batch *batch, const rb_form **form) {
    rb_ctx owner = rb_ctx_in(ctx, self->arena);
    *form = &self->forms[0];
    pthread_mutex_lock(&self->lock);
    bool begins = !self->dictionaries && batch->rows >= LEAST_ROWS_FOR_FORM;
    rb_status status = begins ? begin_dictionaries(&owner, self) : RB_OK;
    bool has_begun = self->dictionaries != NULL;
    pthread_mutex_unlock(&self->lock);
    if (!has_begun)
        return status;

    int32_t *widths;
    rb_column *codes;
    RB_ALLOC(ctx, widths, self->stored.count);
    RB_NEW(ctx, codes, self->stored.count);
    RB_TRY(measure(ctx, self, batch, widths, codes));
    pthread_mutex_lock(&self->lock);
    status = choose_form(&owner, self, widths, batch->rows, form);
    pthread_mutex_unlock(&self->lock);
    RB_TRY(status);
    const rb_ipc_columns *arrow = &(*form)->arrow;
    for (int i = 0; i < self->stored.count; i++) {
        if (arrow->value_kinds[i] != RB_NULL)
            batch->columns[i] = codes[i];
        RB_TRY(rb_column_resize(ctx, &batch->columns[i], batch->rows,
                                rb_type_width(&arrow->schema.fields[i].type)));
    }
    return RB_OK;
}

rb_status rb_forms_dictionaries(rb_ctx *ctx, const rb_forms *self, rb_batch **out) {
    rb_column *columns;
    RB_ALLOC(ctx, *out, self->stored.count);
    RB_ALLOC(ctx, columns, self->stored.count);
    for (int i = 0; i < self->stored.count; i++) {
        bool coded = self->count > 1 && self->forms[1].arrow.value_kinds[i] != RB_NULL;
        (*out)[i] = (rb_batch){
            &columns[i], coded ? rb_dictionary_values(self->dictionaries[i], &columns[i]) : 0};
    }
    return RB_OK;
}
