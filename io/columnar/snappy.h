/* Snappy's raw format, which takes most of the time of reading and writing Parquet. Columns have
 * far shorter matches than the prose that Google's library is tuned for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The room that rb_snappy_compress may write to. */
static inline size_t rb_snappy_bound(size_t size) { return size + size / 6 + 64; }

/* `size` is below 4 GiB. Returns the compressed size. */
size_t rb_snappy_compress(const char *plain, size_t size, char *packed);

/* What `packed` says that it stands for. False if that cannot be true. */
bool rb_snappy_size(const char *packed, size_t packed_size, size_t *size);
/* False unless `packed` is sound and stands for exactly `size` bytes. */
bool rb_snappy_expand(const char *packed, size_t packed_size, char *plain, size_t size);
