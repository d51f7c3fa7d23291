#include "io/json/steps.h"

#include "io/json/scalars.h"
#include "kernel/base/cpu.h"

#if RB_HAS_AVX2
#include <immintrin.h>

enum { ROOM_BYTES = 16 << 10 };

RB_TARGET_AVX2 RB_INLINE __m256i load(const char *at) {
    return _mm256_loadu_si256((const __m256i *)at);
}

RB_TARGET_AVX2 RB_INLINE uint32_t bits_of(__m256i bytes) {
    return (uint32_t)_mm256_movemask_epi8(bytes);
}

/* Being volatile, these are loaded where they are used, and not built anew for each value. */
#define EACH_BYTE(byte)                                                                            \
    {                                                                                              \
        0x0101010101010101 * (byte), 0x0101010101010101 * (byte), 0x0101010101010101 * (byte),     \
            0x0101010101010101 * (byte)                                                            \
    }
static const volatile __m256i BACKSLASH = EACH_BYTE('\\');
static const volatile __m256i QUOTE_TO_SPACE = EACH_BYTE('"' ^ ' ');
static const volatile __m256i ABOVE_SPACE = EACH_BYTE(' ' + 1);
static const volatile __m256i NINE_TO_TOP = EACH_BYTE(INT8_MAX - '9');
static const volatile __m256i TOP_TEN = EACH_BYTE(INT8_MAX - 9);

/* A bit for each quote, backslash, control or non-ASCII byte. */
RB_TARGET_AVX2 RB_INLINE uint32_t string_stops(const char *at) {
    return bits_of(_mm256_cmpeq_epi8(load(at), BACKSLASH) |
                   _mm256_cmpgt_epi8(ABOVE_SPACE, load(at) ^ QUOTE_TO_SPACE));
}

RB_TARGET_AVX2 RB_INLINE uint32_t non_digits(const char *at) {
    return bits_of(_mm256_cmpgt_epi8(TOP_TEN, _mm256_add_epi8(load(at), NINE_TO_TOP)));
}

static bool unescape(rb_json_steps *steps, rb_json_node *node) {
    if (steps->room_size < node->size) {
        size_t size = RB_MAX(node->size, ROOM_BYTES);
        steps->room = rb_arena_alloc(steps->arena, size, 1);
        steps->room_size = steps->room ? size : 0;
        steps->out_of_memory |= !steps->room;
        if (!steps->room)
            return false;
    }
    rb_bytes plain = rb_json_unescape(node->text, node->text + node->size, &steps->room);
    steps->room_size -= plain.size;
    node->text = plain.data;
    node->size = (uint32_t)plain.size;
    return plain.data;
}

/* The readers return the end of the scalar, or NULL. */
RB_TARGET_AVX2 static const char *read_odd_string(rb_json_steps *steps, const char *at,
                                                  rb_json_node *node) {
    bool has_escapes = false;
    while (at < steps->end && *at != '"') {
        if ((unsigned char)*at < ' ')
            return NULL;
        has_escapes |= *at == '\\';
        steps->beyond_ascii |= (unsigned char)*at >= 0x80;
        at += 1 + (*at == '\\');
        at += _tzcnt_u32(string_stops(at) & ~(steps->beyond_ascii ? bits_of(load(at)) : 0));
    }
    node->size = (uint32_t)(at - node->text);
    return at < steps->end && (!has_escapes || unescape(steps, node)) ? at + 1 : NULL;
}

RB_TARGET_AVX2 RB_INLINE const char *read_string(rb_json_steps *steps, const char *text,
                                                 rb_json_node *node) {
    size_t size = _tzcnt_u32(string_stops(text));
    node->kind = RB_JSON_STRING;
    node->text = text;
    node->size = (uint32_t)size;
    return __builtin_expect(text[size] == '"', true) ? text + size + 1
                                                     : read_odd_string(steps, text + size, node);
}

RB_INLINE const char *put_bare(rb_json_node *node, rb_json_kind kind, const char *at, size_t size) {
    node->kind = kind;
    node->text = at;
    node->size = (uint32_t)size;
    return at + size;
}

RB_INLINE const char *read_word(const char *at, rb_json_node *node) {
    return memcmp(at, "null", 4) == 0    ? put_bare(node, RB_JSON_NULL, at, 4)
           : memcmp(at, "true", 4) == 0  ? put_bare(node, RB_JSON_BOOL, at, 4)
           : memcmp(at, "false", 5) == 0 ? put_bare(node, RB_JSON_BOOL, at, 5)
                                         : NULL;
}

/* The size of a number such as 17 or 1.75 that a comma or brace follows; else 0. */
RB_TARGET_AVX2 RB_INLINE size_t plain_number_size(const char *at) {
    uint32_t others = non_digits(at);
    size_t whole = _tzcnt_u32(others);
    size_t size = whole;
    if (at[whole] == '.') {
        size = _tzcnt_u32(_blsr_u32(others));
        if (size <= whole + 1)
            return 0;
    }
    return at[size] == ',' || at[size] == '}' ? size : 0;
}

RB_TARGET_AVX2 RB_INLINE const char *read_scalar(rb_json_steps *steps, const char *at,
                                                 rb_json_node *node) {
    if (*at == '"')
        return read_string(steps, at + 1, node);
    if (*at > '9')
        return read_word(at, node);
    size_t size = *at > '0' ? plain_number_size(at) : 0;
    if (__builtin_expect(size, true))
        return put_bare(node, RB_JSON_NUMBER, at, size);
    const char *end = rb_json_skip_number(at, steps->end);
    return end ? put_bare(node, RB_JSON_NUMBER, at, (size_t)(end - at)) : NULL;
}

RB_TARGET_AVX2 RB_INLINE bool has_text(const rb_json_step *step, const char *at) {
    return !(~bits_of(_mm256_cmpeq_epi8(load(step->text), load(at))) & step->first_bytes) &&
           (__builtin_expect(step->size <= RB_JSON_STRIDE, true) ||
            memcmp(step->text, at, step->size) == 0);
}

RB_TARGET_AVX2 const struct rb_json_pattern *rb_json_steps_follow(rb_json_steps *steps,
                                                                  rb_arena *arena, rb_bytes text) {
    const char *at = text.data;
    const char *end = steps->end = text.data + text.size;
    const char **starts = steps->starts;
    steps->arena = arena;
    steps->beyond_ascii = false;
    for (const rb_json_step *step = steps->first; step;) {
        const char *after = NULL;
        if (__builtin_expect(end - at >= (ptrdiff_t)step->size && has_text(step, at), true)) {
            *starts = at;
            if (!step->scalar)
                return step->ended;
            after = read_scalar(steps, at + step->size, step->scalar);
        }
        if (__builtin_expect(!after, false)) {
            step = step->other;
            continue;
        }
        at = after;
        starts++;
        step = step->next;
    }
    return NULL;
}
#else
const struct rb_json_pattern *rb_json_steps_follow(rb_json_steps *steps, rb_arena *arena,
                                                   rb_bytes text) {
    (void)steps, (void)arena, (void)text;
    return NULL;
}
#endif
