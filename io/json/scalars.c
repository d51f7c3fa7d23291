#include "io/json/scalars.h"

static int32_t read_hex4(const char *at) {
    int32_t value = 0;
    for (int place = 0; place < 4; place++) {
        int digit = rb_hex_digit(at[place]);
        if (digit < 0)
            return -1;
        value = value * 16 + digit;
    }
    return value;
}

/* The code point after a `\u`, or -1. The closing quote stops it, being no hex digit. */
static int32_t read_code_point(const char **at) {
    int32_t unit = read_hex4(*at);
    *at += 4;
    if (unit < 0xd800 || unit > 0xdfff)
        return unit;
    if (unit > 0xdbff || (*at)[0] != '\\' || (*at)[1] != 'u')
        return -1;
    int32_t low = read_hex4(*at + 2);
    *at += 6;
    return low < 0xdc00 || low > 0xdfff ? -1 : 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
}

static char *put_utf8(char *out, int32_t code) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> (6 * more));
    while (more--)
        *out++ = (char)(0x80 | (code >> (6 * more) & 0x3f));
    return out;
}

rb_bytes rb_json_unescape(const char *at, const char *closing_quote, char **room) {
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    char *start = *room;
    char *out = start;
    while (at < closing_quote) {
        if (*at != '\\') {
            *out++ = *at++;
            continue;
        }
        unsigned char letter = (unsigned char)at[1];
        at += 2;
        int32_t code = letter == 'u' ? read_code_point(&at) : meanings[letter] ?: -1;
        if (code < 0)
            return (rb_bytes){0};
        out = put_utf8(out, code);
    }
    *room = out;
    return (rb_bytes){start, (size_t)(out - start)};
}
