/* A directory that passes its checksum, but makes no sense. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "io/reader.h"
#include "io/store/segment.h"
#include "io/system/file.h"
#include "tests/unit/support/scratch.h"

static rb_status write_segment(rb_ctx *ctx, rb_segment_ref *out) {
    rb_input_file file = {"rows", rb_bytes_of("id,name\n1,Ann\n")};
    rb_read_options options = {.format = RB_FORMAT_CSV};
    rb_stream *rows;
    rb_segment_writer *writer;
    rb_segment_ref ref = {.id = 1, .shelf = RB_SHELF_ROWS};
    RB_TRY(rb_csv_open(ctx, &file, 1, &options, &rows));
    RB_TRY(rb_segment_begin(ctx, ".", ref, &(rb_layout){rows->schema, (int32_t[]){71, 72}}, true,
                            NULL, &writer));
    RB_TRY(rb_stream_run(ctx, rows, rb_segment_sink(writer)));
    return rb_segment_finish(ctx, writer, out);
}

static rb_segment sound_segment(rb_ctx *ctx) {
    rb_segment_ref ref;
    rb_segment segment;
    assert_int_equal(write_segment(ctx, &ref), RB_OK);
    assert_int_equal(rb_segment_open(ctx, ".", &ref, &segment), RB_OK);
    return segment;
}

/* Puts `value` where `at` lies in the map, and opens the segment again with a checksum to match. */
static rb_status open_changed(rb_ctx *ctx, const rb_segment *sound, const void *at, int32_t value) {
    rb_segment_ref ref = sound->ref;
    const char *start = sound->files[0].data;
    rb_file *file;
    RB_TRY(rb_file_open(ctx, sound->paths[0], O_WRONLY, &file));
    RB_TRY(rb_file_write(ctx, file, &(struct iovec){&value, sizeof value}, 1,
                         (const char *)at - start));
    ref.directory_checksum =
        rb_checksum(start + ref.directory_offset, (size_t)ref.directory_bytes, ref.id);
    return rb_segment_open(ctx, ".", &ref, &(rb_segment){0});
}

static void a_batch_outside_its_file_is_damage(void **state) {
    scratch *self = *state;
    rb_segment sound = sound_segment(&self->ctx);
    const int64_t *offset = &sound.batches->offset;
    assert_int_equal(open_changed(&self->ctx, &sound, offset, (int32_t)*offset), RB_OK);
    assert_int_equal(open_changed(&self->ctx, &sound, offset, 1 << 30), RB_FAILED);
    assert_non_null(strstr(self->error.message, ".arrow is damaged"));
}

static void two_columns_with_one_id_are_damage(void **state) {
    scratch *self = *state;
    rb_segment sound = sound_segment(&self->ctx);
    const char *directory = sound.files[0].data + sound.ref.directory_offset;
    const void *id =
        memmem(directory, (size_t)sound.ref.directory_bytes, &sound.layout.ids[1], sizeof(int32_t));
    assert_int_equal(open_changed(&self->ctx, &sound, id, 73), RB_OK);
    assert_int_equal(open_changed(&self->ctx, &sound, id, 71), RB_FAILED);
}

static void a_name_with_a_nul_is_damage(void **state) {
    scratch *self = *state;
    rb_segment sound = sound_segment(&self->ctx);
    const char *directory = sound.files[0].data + sound.ref.directory_offset;
    const void *name = memmem(directory, (size_t)sound.ref.directory_bytes, "name", 4);
    assert_int_equal(open_changed(&self->ctx, &sound, name, 0x61616161), RB_OK);
    assert_int_equal(open_changed(&self->ctx, &sound, name, 0x61006161), RB_FAILED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_batch_outside_its_file_is_damage),
        SCRATCH_TEST(two_columns_with_one_id_are_damage),
        SCRATCH_TEST(a_name_with_a_nul_is_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
