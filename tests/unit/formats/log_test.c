/* The daemon's log, written into a pipe that the test reads when it likes. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/log.h"
#include "tests.h"

static const struct event_type news = { "news", SEVERITY_INFO };
static const struct event_type trouble = { "trouble", SEVERITY_WARNING };

static struct log *open_on_pipe(FILE **reader)
{
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);

	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", ends[1]);
	struct log *log = log_open(path, SEVERITY_INFO, LOG_FORMAT_TEXT);

	close(ends[1]);
	*reader = fdopen(ends[0], "r");
	return log;
}

static void say(struct log *log, const struct event_type *type, const char *text)
{
	log_event(log, &(struct event){ .type = type, .wall_ms = 42, .text = text });
}

static void *read_all(void *reader)
{
	char *text = NULL;
	size_t size = 0;

	ck_assert_int_gt(getdelim(&text, &size, 0, reader), 0);
	fclose(reader);
	return text;
}

START_TEST(obeys_the_level)
{
	FILE *reader;
	struct log *log = open_on_pipe(&reader);

	say(log, &news, "100%s");
	*log_level(log) = SEVERITY_WARNING;
	say(log, &news, "hidden");
	say(log, &trouble, "shown");
	log_close(log);

	g_autofree char *text = read_all(reader);

	ck_assert_msg(
		g_regex_match_simple("^[-0-9]+ [0-9:]+\\.042 100%s\n\\S+ \\S+ warning: shown\n$",
				     text, 0, 0),
		"%s", text);
}

START_TEST(drops_lines_rather_than_wait_and_counts_them)
{
	enum { LINE_BYTES = 1 << 16, LINES = 2 * LOG_BACKLOG_BYTES_MAX / LINE_BYTES };
	g_autofree char *line = g_strnfill(LINE_BYTES, 'x');
	FILE *reader;
	struct log *log = open_on_pipe(&reader);
	unsigned long written = 0, missing = 0;

	for (int i = 0; i < LINES; i++)
		say(log, &news, line);

	GThread *reading = g_thread_new("reader", read_all, reader);

	log_close(log);

	g_autofree char *text = g_thread_join(reading);

	for (const char *at = text; (at = strstr(at, "x\n")); at++)
		written++;
	for (char *at = text; (at = strstr(at, "warning: "));)
		missing += strtoul(at + strlen("warning: "), &at, 10);
	ck_assert_uint_gt(missing, 0);
	ck_assert_uint_eq(written + missing, LINES);
}

void add_log_tests(TCase *tests)
{
	tcase_add_test(tests, obeys_the_level);
	tcase_add_test(tests, drops_lines_rather_than_wait_and_counts_them);
}
