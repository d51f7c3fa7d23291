#include <fcntl.h>
#include <stdlib.h>

#include "io/arrow/encode.h"
#include "io/store/segment.h"
#include "io/system/blocks.h"
#include "kernel/history/heads.h"

/* A segment gains a file for each thread, but only one for every so many bytes. */
enum { LANE_BYTES = 3 << 20 };

typedef struct {
    rb_arrival arrival;
    rb_span span;
    rb_batch_entry entry;
    rb_column_entry *columns;
} written_batch;

struct rb_segment_writer {
    const char *folder;
    rb_arena *arena;
    int given_columns;
    int *sources;     /* for each stored column, the given one */
    rb_layout stored; /* without the columns that have no id or no type */
    bool has_ids;
    bool in_blocks;
    rb_forms *forms;
    rb_flusher *flusher;

    pthread_mutex_t lock; /* guards what follows */
    rb_segment_ref ref;
    int stripe_of[RB_MAX_FORMS][RB_MAX_LANES]; /* plus 1; 0 until there is one */
    const rb_form *form_of_stripe[RB_MAX_STRIPES];
    rb_file *files[RB_MAX_STRIPES];
    rb_block_writer *blocks[RB_MAX_STRIPES];
    rb_stripe_entry stripes[RB_MAX_STRIPES];
    written_batch *batches;
    int64_t count;
    int64_t capacity;
};

rb_status rb_segment_begin(rb_ctx *ctx, const char *folder, rb_segment_ref ref,
                           const rb_layout *layout, bool has_ids, rb_flusher *flusher,
                           rb_segment_writer **out) {
    int most = layout->schema.count;
    rb_segment_writer *self;
    RB_NEW(ctx, self, 1);
    *self = (rb_segment_writer){.folder = folder,
                                .arena = ctx->arena,
                                .given_columns = most,
                                .has_ids = has_ids,
                                .flusher = flusher,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .ref = ref};
    RB_ALLOC(ctx, self->sources, most);
    RB_ALLOC(ctx, self->stored.ids, most);
    RB_ALLOC(ctx, self->stored.schema.fields, most);

    int count = 0;
    for (int i = 0; i < most; i++) {
        rb_field field = layout->schema.fields[i];
        if (!layout->ids[i] || field.type.kind == RB_NULL)
            continue;
        self->sources[count] = i;
        self->stored.ids[count] = layout->ids[i];
        self->stored.schema.fields[count++] = field;
    }
    self->stored.schema.count = count;
    *out = self;
    return rb_forms_begin(ctx, self->stored.schema, has_ids, &self->forms);
}

static rb_status write_pieces(rb_ctx *ctx, const rb_segment_writer *self, int64_t stripe,
                              const struct iovec *pieces, int count, int64_t offset) {
    return self->blocks[stripe] ? rb_block_write(ctx, self->blocks[stripe], pieces, count, offset)
                                : rb_file_write(ctx, self->files[stripe], pieces, count, offset);
}

/* Called with the lock held. */
static rb_status place_batch(rb_ctx *owner, rb_segment_writer *self, const rb_form *form,
                             written_batch *batch) {
    int lane = owner->worker % (int)RB_MIN(self->ref.bytes / LANE_BYTES + 1, RB_MAX_LANES);
    int *known = &self->stripe_of[form->number][lane];
    int stripe = *known ? *known - 1 : self->ref.stripes;
    if (stripe == self->ref.stripes) {
        const char *path;
        RB_TRY(rb_segment_path(owner, self->folder, &self->ref, stripe, &path));
        RB_TRY(rb_file_open(owner, path, O_WRONLY | O_CREAT | O_EXCL, &self->files[stripe]));
        if (self->in_blocks)
            RB_TRY(rb_block_writer_begin(owner, self->files[stripe], &self->blocks[stripe]));
        struct iovec head = {(void *)form->head.data, form->head.size};
        RB_TRY(write_pieces(owner, self, stripe, &head, 1, 0));
        self->stripes[stripe].end_mark = self->stripes[stripe].head_bytes =
            (int64_t)form->head.size;
        self->form_of_stripe[stripe] = form;
        *known = ++self->ref.stripes;
    }
    RB_GROW(owner, self->batches, self->count, self->capacity);
    int64_t bytes = batch->entry.metadata_bytes + batch->entry.body_bytes;
    batch->arrival.count = self->count;
    batch->entry.stripe = stripe;
    batch->entry.offset = self->stripes[stripe].end_mark;
    self->stripes[stripe].end_mark += bytes;
    self->ref.bytes += bytes;
    self->ref.rows += batch->span.rows;
    self->batches[self->count++] = *batch;
    return RB_OK;
}

static void describe_columns(const rb_schema *physical, const rb_ipc_message *message,
                             rb_column_entry *columns) {
    const rb_ipc_buffer *buffer = message->buffers;
    const void *const *data = message->buffer_data;
    for (int i = 0; i < physical->count; i++) {
        int count = rb_type_width(&physical->fields[i].type) ? 2 : 3;
        columns[i] = (rb_column_entry){.validity = buffer[0].bytes ? buffer[0].offset : -1,
                                       .offsets = count == 3 ? buffer[1].offset : -1,
                                       .values = buffer[count - 1].offset,
                                       .value_bytes = buffer[count - 1].bytes};
        for (; count > 0; count--, buffer++, data++)
            if (buffer->bytes)
                columns[i].checksum =
                    rb_checksum(*data, (size_t)buffer->bytes, columns[i].checksum);
    }
}

/* Starts the disk on whole megabytes, so that it works while the merge does and no page is written
 * twice. A failure here shows again at the sync. */
static void start_writeback(const rb_file *file, const rb_batch_entry *entry) {
    enum { STEP_BYTES = 2 << 20 };
    int64_t first = entry->offset / STEP_BYTES * STEP_BYTES;
    int64_t end =
        (entry->offset + entry->metadata_bytes + entry->body_bytes) / STEP_BYTES * STEP_BYTES;
    if (end > first)
        (void)sync_file_range(file->fd, first, end - first, SYNC_FILE_RANGE_WRITE);
}

static rb_status write_batch(rb_ctx *ctx, void *state, const rb_batch *given) {
    rb_segment_writer *self = state;
    rb_ctx owner = rb_ctx_in(ctx, self->arena);
    rb_batch slotted = *given;
    if (self->ref.shelf == RB_SHELF_HEADS)
        RB_TRY(rb_heads_add_slots(ctx, given, self->given_columns, &slotted));
    rb_batch batch = {.rows = given->rows};
    RB_ALLOC(ctx, batch.columns, self->stored.schema.count);
    for (int i = 0; i < self->stored.schema.count; i++)
        batch.columns[i] = slotted.columns[self->sources[i]];
    const rb_form *form;
    RB_TRY(rb_forms_shrink(ctx, self->forms, &batch, &form));
    rb_ipc_message message;
    RB_TRY(rb_ipc_encode_batch(ctx, &form->arrow.schema, &batch, &message));
    written_batch written = {
        .arrival.sequence = rb_sequence(ctx),
        .span.rows = batch.rows,
        .entry = {.metadata_bytes = message.metadata_bytes,
                  .body_bytes = message.body_bytes,
                  .metadata_checksum =
                      rb_checksum(message.pieces[0].iov_base, (size_t)message.metadata_bytes, 0)}};
    if (self->has_ids) {
        written.span.first = rb_id_at(batch.columns, 0);
        written.span.last = rb_id_at(batch.columns, batch.rows - 1);
    }
    RB_ALLOC(&owner, written.columns, self->stored.schema.count);
    describe_columns(&form->arrow.schema, &message, written.columns);
    pthread_mutex_lock(&self->lock);
    rb_status status = place_batch(&owner, self, form, &written);
    pthread_mutex_unlock(&self->lock);
    RB_TRY(status);
    const rb_file *file = self->files[written.entry.stripe];
    RB_TRY(write_pieces(ctx, self, written.entry.stripe, message.pieces, message.piece_count,
                        written.entry.offset));
    start_writeback(file, &written.entry);
    if (self->flusher)
        rb_flusher_wrote(self->flusher, file, message.body_bytes);
    return RB_OK;
}

void rb_segment_favour_random_reads(rb_segment_writer *writer) { writer->in_blocks = true; }

rb_sink rb_segment_sink(rb_segment_writer *writer) { return (rb_sink){write_batch, writer}; }

/* Adds the dictionary messages to a tail that starts at `start`. */
static rb_status add_dictionaries(rb_ctx *ctx, const rb_ipc_columns *arrow,
                                  const rb_batch *dictionaries, int64_t start, rb_buffer *tail,
                                  rb_ipc_blocks *out) {
    rb_ipc_block *blocks;
    RB_ALLOC(ctx, blocks, arrow->schema.count);
    *out = (rb_ipc_blocks){blocks, 0};
    for (int i = 0; i < arrow->schema.count; i++) {
        if (arrow->value_kinds[i] == RB_NULL)
            continue;
        rb_ipc_message message;
        RB_TRY(rb_ipc_encode_dictionary(ctx, arrow, i, &dictionaries[i], &message));
        blocks[out->count++] =
            (rb_ipc_block){start + (int64_t)tail->size, message.metadata_bytes, message.body_bytes};
        for (int k = 0; k < message.piece_count; k++)
            RB_TRY(rb_buffer_add(ctx, tail, message.pieces[k].iov_base, message.pieces[k].iov_len));
    }
    return RB_OK;
}

/* All that follows the stripe's batches, but for the directory. */
static rb_status encode_tail(rb_ctx *ctx, rb_segment_writer *self, const rb_batch *dictionaries,
                             int stripe, rb_buffer *tail) {
    rb_ipc_block *blocks;
    RB_ALLOC(ctx, blocks, self->count);
    int64_t count = 0;
    for (int64_t i = 0; i < self->count; i++) {
        const rb_batch_entry *entry = &self->batches[i].entry;
        if (entry->stripe == stripe)
            blocks[count++] =
                (rb_ipc_block){entry->offset, entry->metadata_bytes, entry->body_bytes};
    }
    const rb_form *form = self->form_of_stripe[stripe];
    rb_stripe_entry *entry = &self->stripes[stripe];
    rb_ipc_blocks coded;
    rb_bytes end;
    RB_TRY(add_dictionaries(ctx, &form->arrow, dictionaries, entry->end_mark, tail, &coded));
    RB_TRY(rb_ipc_encode_tail(ctx, &form->arrow, coded, (rb_ipc_blocks){blocks, count}, &end));
    entry->closing_bytes = (int64_t)tail->size + RB_IPC_END_BYTES;
    entry->footer_bytes = (int64_t)end.size - RB_IPC_END_BYTES;
    RB_TRY(rb_buffer_add(ctx, tail, end.data, end.size));
    entry->frame_checksum =
        rb_checksum(tail->data + entry->closing_bytes, (size_t)entry->footer_bytes,
                    rb_checksum(tail->data, (size_t)entry->closing_bytes,
                                rb_checksum(form->head.data, form->head.size, 0)));
    return RB_OK;
}

static void add_padded(rb_codec *codec, const void *bytes, size_t size) {
    int64_t padding = 0;
    rb_codec_bytes(codec, (void *)bytes, size);
    rb_codec_bytes(codec, &padding, -codec->output.size % sizeof padding);
}

static void list_dictionaries(rb_codec *codec, const rb_batch *dictionaries, int count) {
    for (const rb_batch *it = dictionaries; it < dictionaries + count; it++) {
        rb_dictionary_entry entry = {it->rows, it->rows ? it->columns->offsets[it->rows] : 0};
        RB_CODEC_FIELD(codec, entry);
    }
    for (const rb_batch *it = dictionaries; it < dictionaries + count; it++)
        if (it->rows) {
            add_padded(codec, it->columns->offsets, ((size_t)it->rows + 1) * sizeof(int32_t));
            add_padded(codec, it->columns->values, (size_t)it->columns->offsets[it->rows]);
        }
}

static rb_status encode_directory(rb_ctx *ctx, rb_segment_writer *self,
                                  const rb_batch *dictionaries, rb_bytes *out) {
    rb_codec codec = {.ctx = ctx};
    RB_CODEC_FIELD(&codec, self->count);
    rb_codec_layout(&codec, &self->stored);
    add_padded(&codec, NULL, 0);
    rb_codec_bytes(&codec, self->stripes, (size_t)self->ref.stripes * sizeof *self->stripes);
    for (int64_t i = 0; i < self->count; i++)
        RB_CODEC_FIELD(&codec, self->batches[i].span);
    for (int64_t i = 0; i < self->count; i++)
        RB_CODEC_FIELD(&codec, self->batches[i].entry);
    for (int64_t i = 0; i < self->count; i++)
        rb_codec_bytes(&codec, self->batches[i].columns,
                       (size_t)self->stored.schema.count * sizeof(rb_column_entry));
    list_dictionaries(&codec, dictionaries, self->stored.schema.count);
    *out = (rb_bytes){codec.output.data, codec.output.size};
    return codec.status;
}

rb_status rb_segment_finish(rb_ctx *ctx, rb_segment_writer *writer, rb_segment_ref *ref) {
    *ref = writer->ref;
    if (writer->count == 0)
        return RB_OK;
    qsort(writer->batches, (size_t)writer->count, sizeof *writer->batches, rb_by_arrival);
    rb_batch *dictionaries;
    RB_TRY(rb_forms_dictionaries(ctx, writer->forms, &dictionaries));
    rb_buffer tails[RB_MAX_STRIPES] = {0};
    for (int stripe = 0; stripe < ref->stripes; stripe++)
        RB_TRY(encode_tail(ctx, writer, dictionaries, stripe, &tails[stripe]));
    rb_bytes directory;
    RB_TRY(encode_directory(ctx, writer, dictionaries, &directory));
    ref->directory_offset = writer->stripes[0].end_mark + writer->stripes[0].closing_bytes;
    ref->directory_bytes = (int64_t)directory.size;
    ref->directory_checksum = rb_checksum(directory.data, directory.size, ref->id);
    ref->bytes = ref->directory_bytes;
    for (int stripe = 0; stripe < ref->stripes; stripe++) {
        const rb_stripe_entry *entry = &writer->stripes[stripe];
        char *tail = tails[stripe].data;
        struct iovec pieces[] = {{tail, (size_t)entry->closing_bytes},
                                 {(void *)directory.data, stripe == 0 ? directory.size : 0},
                                 {tail + entry->closing_bytes, (size_t)entry->footer_bytes}};
        rb_file *file = writer->files[stripe];
        RB_TRY(write_pieces(ctx, writer, stripe, pieces, RB_COUNT(pieces), entry->end_mark));
        if (writer->blocks[stripe])
            RB_TRY(rb_block_writer_finish(ctx, writer->blocks[stripe]));
        (void)sync_file_range(file->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        RB_TRY(rb_file_close(ctx, file));
        ref->bytes += entry->end_mark + entry->closing_bytes + entry->footer_bytes;
    }
    return RB_OK;
}
