#include "model/timestamp.h"

#include <ctype.h>
#include <time.h>

#include "base/clock.h"
#include "base/reader.h"

/* Wide enough that no sum or product of the parts overflows. */
__extension__ typedef __int128 wide;

static bool take(bs_reader *r, const char *choices)
{
    bool found = r->next < r->end && *r->next && strchr(choices, *r->next);
    r->next += found;
    return found;
}

static bool at_digit(const bs_reader *r)
{
    return r->next < r->end && isdigit(*r->next);
}

static wide read_digits(bs_reader *r, size_t least, size_t most)
{
    wide value = 0;
    size_t count = 0;
    for (; count < most && at_digit(r); count++)
        value = value * 10 + (*r->next++ - '0');
    if (count < least)
        bs_reader_fail(r);
    return value;
}

/* An optional point and the digits after it, as a part of `unit`. */
static wide read_fraction(bs_reader *r, wide unit)
{
    if (!take(r, "."))
        return 0;
    wide value = 0, scale = 1;
    for (; at_digit(r); r->next++) {
        if (scale < BS_SECOND * BS_SECOND) {
            value = value * 10 + (*r->next - '0');
            scale *= 10;
        }
    }
    return value * unit / scale;
}

static bool day_start(wide year, wide month, wide day, wide *out)
{
    struct tm date = {.tm_year = (int)year - 1900, .tm_mon = (int)month - 1, .tm_mday = (int)day};
    *out = (wide)timegm(&date) * BS_SECOND;
    return date.tm_mon == month - 1 && date.tm_mday == day;
}

static wide read_number(bs_reader *r)
{
    const uint8_t *start = r->next;
    wide value = read_digits(r, 1, 20), day;
    ptrdiff_t digits = r->next - start;
    if (digits == 8 && r->next == r->end && value / 10000 > 1900 &&
        day_start(value / 10000, value / 100 % 100, value % 100, &day))
        return day;
    wide unit = digits == 13 ? BS_MILLISECOND : digits == 16 ? 1000 : digits == 19 ? 1 : BS_SECOND;
    return value * unit + read_fraction(r, unit);
}

static wide read_hours_and_minutes(bs_reader *r)
{
    wide hours = read_digits(r, 2, 2);
    take(r, ":");
    wide minutes = read_digits(r, 2, 2);
    if (hours > 23 || minutes > 59)
        bs_reader_fail(r);
    return hours * BS_HOUR + minutes * BS_MINUTE;
}

static wide read_date(bs_reader *r)
{
    wide year = read_digits(r, 4, 4), time;
    wide month = take(r, "-") ? read_digits(r, 2, 2) : 0;
    wide day = take(r, "-") ? read_digits(r, 2, 2) : 0;
    if (!day_start(year, month, day, &time))
        bs_reader_fail(r);
    if (!take(r, "Tt "))
        return time;
    time += read_hours_and_minutes(r);
    wide seconds = take(r, ":") ? read_digits(r, 2, 2) : 0;
    if (seconds > 60)
        bs_reader_fail(r);
    time += seconds * BS_SECOND + read_fraction(r, BS_SECOND);
    bool spaced = take(r, " "); /* an unescaped + in a URL arrives as a space */
    if (take(r, "-"))
        return time + read_hours_and_minutes(r);
    if (take(r, "+") || (spaced && at_digit(r)))
        return time - read_hours_and_minutes(r);
    take(r, "Zz");
    return time;
}

static wide read_unit(bs_reader *r)
{
    static const struct {
        const char *names;
        int64_t length;
    } units[] = {
        {"ms", BS_MILLISECOND},
        {"s sec secs second seconds", BS_SECOND},
        {"m min mins minute minutes", BS_MINUTE},
        {"h hr hrs hour hours", BS_HOUR},
        {"d day days", BS_DAY},
        {"w week weeks", 7 * BS_DAY},
        {"M mon month months", 30 * BS_DAY},
        {"y year years", 365 * BS_DAY},
    };
    bs_slice word = {r->next, 0};
    for (; r->next < r->end && isalpha(*r->next); r->next++)
        word.size++;
    for (size_t i = 0; i < BS_COUNT(units); i++)
        for (bs_slice names = bs_slice_of(units[i].names); names.size;)
            if (bs_slice_equal(bs_slice_split(&names, ' '), word))
                return units[i].length;
    bs_reader_fail(r);
    return 0;
}

static wide read_offset(bs_reader *r)
{
    wide offset = 0;
    for (int sign = 1; r->next < r->end;) {
        sign = take(r, "-") ? -1 : take(r, "+") ? 1 : sign;
        bs_reader number = *r;
        wide whole = read_digits(r, 1, 18);
        number.next = r->next;
        read_fraction(r, 1);
        wide unit = read_unit(r);
        offset += sign * (whole * unit + read_fraction(&number, unit));
    }
    return offset;
}

bool bs_timestamp_is_relative(bs_slice text)
{
    text = bs_slice_trim(text);
    return text.size && !isdigit(text.data[0]);
}

bs_code bs_timestamp_parse(bs_slice text, int64_t now, int64_t *out, bs_error *err)
{
    text = bs_slice_trim(text);
    uint8_t plain[64];
    size_t size = 0;
    for (size_t i = 0; i < text.size && size < sizeof plain; i++)
        if (text.data[i] != ' ' && text.data[i] != '_' && text.data[i] != ',')
            plain[size++] = text.data[i];
    bs_slice bare = {plain, size};
    bs_reader r = bs_reader_of(bare);
    wide time = 0;
    if (bs_slice_starts_with(bare, BS_S("now"))) {
        r.next += strlen("now");
        time = now + read_offset(&r);
    } else if (size == 0) {
        bs_reader_fail(&r);
    } else if (plain[0] == '-' || plain[0] == '+') {
        time = now + read_offset(&r);
    } else if (size > 4 && plain[4] == '-') {
        r = bs_reader_of(text);
        time = read_date(&r);
    } else {
        time = read_number(&r);
    }
    if (!bs_reader_done(&r) || size == sizeof plain)
        return bs_fail(err, BS_INVALID,
                       "cannot read \"%.*s\" as a time: give Unix seconds, RFC 3339 or a form like now-1h",
                       BS_BRIEF(text));
    if (time > INT64_MAX)
        return bs_fail(err, BS_INVALID, "the time \"%.*s\" is after the year 2262", BS_BRIEF(text));
    *out = time < 0 ? 0 : (int64_t)time;
    return BS_OK;
}
