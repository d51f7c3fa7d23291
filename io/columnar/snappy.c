/* The plain size as a varint, and then elements. The low two bits of each one's first byte say what
 * it is: literal bytes, or a copy of earlier ones at a distance of one, two or four bytes. */
#include "io/columnar/snappy.h"

#include <string.h>

#include "io/columnar/packing.h"

enum { LITERAL, NEAR_COPY, COPY, FAR_COPY };
enum { SHORT_LITERAL = 60, LONGEST_COPY = 64, STRIDE = 16, MARGIN = LONGEST_COPY + 2 };

RB_INLINE uint64_t load(const void *at, size_t size) {
    uint64_t word = 0;
    memcpy(&word, at, size);
    return word;
}

/* Expanding */

typedef struct {
    const uint8_t *in;
    const uint8_t *in_end;
    char *start;
    char *out;
    char *out_end;
} expansion;

static bool expand_any(expansion *work) {
    static const uint8_t distance_bytes[] = {0, 1, 2, 4};
    size_t tag = *work->in++;
    size_t kind = tag & 3;
    size_t size = kind == NEAR_COPY ? (tag >> 2 & 7) + 4 : (tag >> 2) + 1;
    size_t more =
        kind == LITERAL && size > SHORT_LITERAL ? size - SHORT_LITERAL : distance_bytes[kind];
    if (more > (size_t)(work->in_end - work->in))
        return false;
    size_t number = 0;
    for (size_t at = 0; at < more; at++)
        number |= (size_t)*work->in++ << 8 * at;
    size = kind == LITERAL && more ? number + 1 : size;
    if (size > (size_t)(work->out_end - work->out))
        return false;
    if (kind == LITERAL) {
        if (size > (size_t)(work->in_end - work->in))
            return false;
        memcpy(work->out, work->in, size);
        work->in += size;
    } else {
        size_t distance = number | (kind == NEAR_COPY ? tag >> 5 << 8 : 0);
        if (distance - 1 >= (size_t)(work->out - work->start))
            return false;
        /* What overlaps itself is a repeating pattern, of which each round doubles the length. */
        for (size_t done = 0; done < size; done += done + distance)
            memcpy(work->out + done, work->out - distance, RB_MIN(done + distance, size - done));
    }
    work->out += size;
    return true;
}

/* Tables by an element's first byte. */
#define FOR_4(entry, tag) entry(tag), entry((tag) + 1), entry((tag) + 2), entry((tag) + 3)
#define FOR_16(entry, tag)                                                                         \
    FOR_4(entry, tag), FOR_4(entry, (tag) + 4), FOR_4(entry, (tag) + 8), FOR_4(entry, (tag) + 12)
#define FOR_64(entry, tag)                                                                         \
    FOR_16(entry, tag), FOR_16(entry, (tag) + 16), FOR_16(entry, (tag) + 32),                      \
        FOR_16(entry, (tag) + 48)
#define FOR_ALL(entry) FOR_64(entry, 0), FOR_64(entry, 64), FOR_64(entry, 128), FOR_64(entry, 192)

typedef struct {
    uint8_t size; /* 0 for an unusual element */
    uint8_t step; /* to the next */
    uint16_t distance_mask;
    uint32_t distance; /* its high bits; a literal gets one that passes the checks */
} meaning;

#define IS(tag, kind) ((tag) % 4 == (kind))
#define IS_USUAL(tag) (!IS(tag, FAR_COPY) && !(IS(tag, LITERAL) && (tag) / 4 >= SHORT_LITERAL))
#define MEANING(tag)                                                                               \
    {                                                                                              \
        IS(tag, NEAR_COPY) ? (tag) / 4 % 8 + 4 : IS_USUAL(tag) * ((tag) / 4 + 1),                  \
            IS(tag, LITERAL) ? (tag) / 4 + 2 : (tag) % 4 + 1,                                      \
            IS(tag, NEAR_COPY) * 0xFF + IS(tag, COPY) * 0xFFFF,                                    \
            IS(tag, NEAR_COPY) * ((tag) / 32 * 256) + IS(tag, LITERAL) * SHORT_LITERAL             \
    }
static const meaning MEANINGS[] = {FOR_ALL(MEANING)};

/* The two may overlap. */
RB_INLINE void move_half(char *to, const char *from) {
    char held[LONGEST_COPY / 2];
    memcpy(held, from, sizeof held);
    memcpy(to, held, sizeof held);
}

/* Whether an element is a literal cannot be predicted, so no branch depends on it. */
static void expand_usual(expansion *work) {
    const uint8_t *in = work->in;
    char *out = work->out;
    const char *start = work->start;
    size_t safe = (size_t)RB_MIN(work->in_end - in, work->out_end - out) / MARGIN;
    for (size_t tag = *in; safe > 0; safe--) {
        const meaning *element = &MEANINGS[tag];
        size_t size = element->size;
        size_t distance = element->distance | (load(in + 1, 4) & element->distance_mask);
        if (__builtin_expect(size - 1 >= distance || distance > (size_t)(out - start), false))
            break;
        const char *from = out - distance;
        const char *literal = (const char *)in + 1;
        size_t after_literal = in[tag / 4 + 2];
        size_t after_copy = in[tag % 4 + 1];
        /* Keeps the compiler from moving these into branches. */
        __asm__("" : "+r"(from), "+r"(literal), "+r"(after_literal), "+r"(after_copy));
        in += element->step;
        from = __builtin_expect_with_probability(IS(tag, LITERAL), true, 0.5) ? literal : from;
        tag = __builtin_expect_with_probability(IS(tag, LITERAL), true, 0.5) ? after_literal
                                                                             : after_copy;
        move_half(out, from);
        if (__builtin_expect(size > LONGEST_COPY / 2, false))
            move_half(out + LONGEST_COPY / 2, from + LONGEST_COPY / 2);
        out += size;
    }
    work->in = in;
    work->out = out;
}

/* Returns what follows the size, or NULL. */
static const uint8_t *read_size(const char *packed, size_t packed_size, size_t *size) {
    enum { MOST_BYTES = 5, GREATEST_RATIO = LONGEST_COPY / 3 + 1 };
    const uint8_t *bytes = (const uint8_t *)packed;
    *size = 0;
    for (size_t at = 0; at < RB_MIN(packed_size, MOST_BYTES); at++) {
        *size |= (size_t)(bytes[at] & 0x7F) << 7 * at;
        if (bytes[at] < 0x80)
            return *size / GREATEST_RATIO <= packed_size ? bytes + at + 1 : NULL;
    }
    return NULL;
}

bool rb_snappy_size(const char *packed, size_t packed_size, size_t *size) {
    return read_size(packed, packed_size, size);
}

bool rb_snappy_expand(const char *packed, size_t packed_size, char *plain, size_t size) {
    size_t stated;
    expansion work = {read_size(packed, packed_size, &stated),
                      (const uint8_t *)packed + packed_size, plain, plain, plain + size};
    if (!work.in || stated != size)
        return false;
    while (work.in < work.in_end) {
        expand_usual(&work);
        if (!expand_any(&work))
            return false;
    }
    return work.out == work.out_end;
}

/* Compressing */

enum { BLOCK_BYTES = 1 << 16, HASH_BITS = 14, LEAST_MATCH = 5 };

/* A short one is read in whole strides, unless it is the last. */
RB_INLINE char *put_literal(char *out, const char *from, size_t size, bool last) {
    if (size <= SHORT_LITERAL) {
        *out++ = (char)((size - 1) << 2);
    } else {
        uint32_t head = (SHORT_LITERAL + 1) << 2 | (uint32_t)(size - 1) << 8;
        memcpy(out, &head, sizeof head);
        out += 3;
    }
    if (size <= STRIDE && !last)
        memcpy(out, from, STRIDE);
    else
        memcpy(out, from, size);
    return out + size;
}

RB_INLINE char *put_copy(char *out, uint32_t distance, uint32_t size) {
    for (; size > LONGEST_COPY; size -= LONGEST_COPY, out += 3)
        memcpy(out, &(uint32_t){COPY | (LONGEST_COPY - 1) << 2 | distance << 8}, 4);
    uint32_t near = (size - 4 < 8) & (distance < 2048);
    uint32_t element = COPY | (size - 1) << 2 | distance << 8;
    element += -near & (NEAR_COPY - COPY - (3 << 2) + (distance >> 8 << 5));
    memcpy(out, &element, sizeof element);
    return out + 3 - near;
}

RB_INLINE const char *match_end(const char *at, size_t distance, const char *limit) {
    for (; at < limit; at += 8) {
        uint64_t differing = load(at, 8) ^ load(at - distance, 8);
        if (differing)
            return at + (unsigned)__builtin_ctzll(differing) / 8;
    }
    return at;
}

static char *compress_block(const char *start, size_t size, char *out) {
    uint16_t seen[1 << HASH_BITS] = {0};
    const char *literal = start;
    const char *limit = start + (size > STRIDE ? size - STRIDE : 0);
    for (const char *at = start + 1; at < limit;) {
        uint64_t word = load(at, 8) << (64 - 8 * LEAST_MATCH);
        uint16_t *slot = &seen[word * 0x9E3779B97F4A7C15U >> (64 - HASH_BITS)];
        const char *earlier = start + *slot;
        *slot = (uint16_t)(at - start);
        if (word != load(earlier, 8) << (64 - 8 * LEAST_MATCH)) {
            at += 1 + (size_t)(at - literal) / 32; /* hurries through what does not compress */
            continue;
        }
        if (at > literal)
            out = put_literal(out, literal, (size_t)(at - literal), false);
        literal = match_end(at + LEAST_MATCH, (size_t)(at - earlier), limit);
        out = put_copy(out, (uint32_t)(at - earlier), (uint32_t)(literal - at));
        at = literal;
    }
    return put_literal(out, literal, (size_t)(start + size - literal), true);
}

size_t rb_snappy_compress(const char *plain, size_t size, char *packed) {
    char *out = rb_put_varint(packed, size);
    for (size_t at = 0; at < size; at += BLOCK_BYTES)
        out = compress_block(plain + at, RB_MIN(size - at, BLOCK_BYTES), out);
    return (size_t)(out - packed);
}
