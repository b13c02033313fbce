/* Queues events, and writes them to a file, a stream, the journal or syslog. */
#include "daemon/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <syslog.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include "glib_extras.h"

enum { CLOSE_PATIENCE_MS = 1000, LOG_FILE_MODE = 0640 };
enum sink { SINK_STREAM, SINK_FILE, SINK_JOURNAL, SINK_SYSLOG };

/* A line or, without a type, the order to reopen the destination in `text`. */
struct queued_line {
	const struct event_type *type;
	uint64_t wall_ms;
	struct event_place places[2];
	uint64_t dropped_before;
	char text[];
};

struct log {
	unsigned level;
	enum log_format format;
	GThread *writer;

	GMutex lock;
	GCond changed;
	GQueue backlog;
	size_t backlog_bytes;
	uint64_t dropped; /* since the last entry of the backlog */
	bool closing, closed;

	/* The writer's own */
	enum sink sink;
	int fd;
	uint64_t lost;
	bool mid_line;
};

static const struct {
	const char *label;
	int priority;
} severities[] = {
	[SEVERITY_ERROR] = { "error: ", LOG_ERR },
	[SEVERITY_WARNING] = { "warning: ", LOG_WARNING },
	[SEVERITY_INFO] = { "", LOG_INFO },
	[SEVERITY_DEBUG] = { "debug: ", LOG_DEBUG },
};

static const struct event_type log_failed = { "log_failed", SEVERITY_WARNING };

static uint64_t wall_ms(void)
{
	return g_get_real_time() / G_TIME_SPAN_MILLISECOND;
}

static struct queued_line *entry_new(const struct event_type *type, uint64_t when_ms,
				     const char *text)
{
	size_t size = strlen(text) + 1;
	struct queued_line *entry = g_malloc(sizeof(*entry) + size);

	*entry = (struct queued_line){ .type = type, .wall_ms = when_ms };
	memcpy(entry->text, text, size);
	return entry;
}

static size_t entry_size(const struct queued_line *entry)
{
	return sizeof(*entry) + strlen(entry->text);
}

static char *json_line(const struct queued_line *entry)
{
	json_auto_t *object = event_json(&(struct event){
		entry->type, entry->wall_ms, { entry->places[0], entry->places[1] }, entry->text });

	return json_dumps(object, JSON_COMPACT);
}

static char *text_line(const struct queued_line *entry)
{
	time_t seconds = (time_t)(entry->wall_ms / 1000);
	struct tm local;
	char stamp[32] = "";

	if (localtime_r(&seconds, &local))
		strftime(stamp, sizeof(stamp), "%F %T", &local);
	return g_strdup_printf("%s.%03u %s%s", stamp, (unsigned)(entry->wall_ms % 1000),
			       severities[entry->type->severity].label, entry->text);
}

static bool write_line(struct log *log, const char *text)
{
	g_autofree char *line = g_strconcat(log->mid_line ? "\n" : "", text, "\n", NULL);

	for (const char *rest = line; *rest;) {
		ssize_t written = write(log->fd, rest, strlen(rest));

		if (written > 0) {
			rest += written;
			log->mid_line = rest[-1] != '\n';
		} else if (written < 0 && errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = log->fd, .events = POLLOUT }, 1, -1);
		} else if (!written || errno != EINTR) {
			return false;
		}
	}
	return true;
}

static bool deliver(struct log *log, const struct queued_line *entry)
{
	int priority = severities[entry->type->severity].priority;
	uint64_t node_guid = entry->places[0].node_guid;
	bool json = log->format == LOG_FORMAT_JSON;
	g_autofree char *line = json ? json_line(entry) : text_line(entry);

	switch (log->sink) {
	case SINK_JOURNAL:
		return !sd_journal_send("MESSAGE=%s", json ? line : entry->text, "PRIORITY=%d",
					priority, "IBSMD_EVENT=%s", entry->type->name,
					node_guid ? "IBSMD_NODE=0x%016" PRIx64 : NULL, node_guid,
					NULL);
	case SINK_SYSLOG:
		syslog(priority, "%s", json ? line : entry->text);
		return true;
	default:
		return write_line(log, line);
	}
}

static G_GNUC_PRINTF(2, 3) bool complain(struct log *log, const char *format, ...)
{
	g_autofree char *text = format_arguments(format);
	g_autofree struct queued_line *entry = entry_new(&log_failed, wall_ms(), text);

	return deliver(log, entry);
}

static void report_lost_lines(struct log *log)
{
	if (log->lost &&
	    complain(log, "%" PRIu64 " lines are missing: the log could not be written", log->lost))
		log->lost = 0;
}

static void use_sink(struct log *log, enum sink sink, int fd)
{
	if (log->sink == SINK_FILE)
		close(log->fd);
	log->sink = sink;
	log->fd = fd;
}

/* On failure the destination stays as it was. */
static void open_destination(struct log *log, const char *name)
{
	if (!*name || !strcmp(name, "stderr")) {
		use_sink(log, g_log_writer_is_journald(STDERR_FILENO) ? SINK_JOURNAL : SINK_STREAM,
			 STDERR_FILENO);
	} else if (!strcmp(name, "stdout")) {
		use_sink(log, SINK_STREAM, STDOUT_FILENO);
	} else if (!strcmp(name, "journal")) {
		use_sink(log, SINK_JOURNAL, -1);
	} else if (!strcmp(name, "syslog")) {
		openlog("ibsmd", LOG_PID, LOG_DAEMON);
		use_sink(log, SINK_SYSLOG, -1);
	} else {
		/* O_NONBLOCK: opening a named pipe must not wait for a reader. */
		int fd = open(name,
			      O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
			      LOG_FILE_MODE);

		if (fd >= 0)
			use_sink(log, SINK_FILE, fd);
		else
			complain(log, "cannot open the log %s: %s; logging here instead", name,
				 g_strerror(errno));
	}
}

/* NULL once the log is closing and empty. */
static struct queued_line *next_entry(struct log *log)
{
	g_mutex_lock(&log->lock);
	while (!log->backlog.length && !log->closing)
		g_cond_wait(&log->changed, &log->lock);

	struct queued_line *entry = g_queue_pop_head(&log->backlog);

	if (entry)
		log->backlog_bytes -= entry_size(entry);
	log->lost += entry ? entry->dropped_before : log->dropped;
	g_mutex_unlock(&log->lock);
	return entry;
}

static void *write_backlog(void *arg)
{
	struct log *log = arg;

	for (struct queued_line *entry; (entry = next_entry(log)); g_free(entry)) {
		if (!entry->type) {
			open_destination(log, entry->text);
			continue;
		}
		report_lost_lines(log);
		log->lost += !deliver(log, entry);
	}
	report_lost_lines(log);
	use_sink(log, SINK_STREAM, -1);

	g_mutex_lock(&log->lock);
	log->closed = true;
	g_cond_broadcast(&log->changed);
	g_mutex_unlock(&log->lock);
	return NULL;
}

static void enqueue(struct log *log, struct queued_line *entry)
{
	g_mutex_lock(&log->lock);
	if (entry->type && log->backlog_bytes > LOG_BACKLOG_BYTES_MAX) {
		log->dropped++;
		g_free(entry);
	} else {
		entry->dropped_before = log->dropped;
		log->dropped = 0;
		log->backlog_bytes += entry_size(entry);
		g_queue_push_tail(&log->backlog, entry);
		g_cond_broadcast(&log->changed);
	}
	g_mutex_unlock(&log->lock);
}

struct log *log_open(const char *destination, enum severity level, enum log_format format)
{
	struct log *log = g_new0(struct log, 1);

	g_mutex_init(&log->lock);
	g_cond_init(&log->changed);
	log->level = level;
	log->format = format;
	open_destination(log, "stderr");
	open_destination(log, destination ?: "");
	log->writer = g_thread_new("log", write_backlog, log);
	return log;
}

void log_reopen(struct log *log, const char *destination)
{
	enqueue(log, entry_new(NULL, 0, destination ?: ""));
}

void log_close(struct log *log)
{
	int64_t deadline = g_get_monotonic_time() + CLOSE_PATIENCE_MS * G_TIME_SPAN_MILLISECOND;

	g_mutex_lock(&log->lock);
	log->closing = true;
	g_cond_broadcast(&log->changed);
	while (!log->closed && g_cond_wait_until(&log->changed, &log->lock, deadline))
		continue;

	bool stuck = !log->closed;

	g_mutex_unlock(&log->lock);
	if (stuck)
		return; /* the writer keeps the log until the process ends */
	g_thread_join(log->writer);
	g_cond_clear(&log->changed);
	g_mutex_clear(&log->lock);
	g_free(log);
}

unsigned *log_level(struct log *log)
{
	return &log->level;
}

void log_event(void *arg, const struct event *event)
{
	struct log *log = arg;

	if (event->type->severity > log->level)
		return;

	struct queued_line *entry = entry_new(event->type, event->wall_ms, event->text);

	memcpy(entry->places, event->places, sizeof(entry->places));
	enqueue(log, entry);
}

void log_urgent(struct log *log, const struct event_type *type, const char *text)
{
	enqueue(log, entry_new(type, wall_ms(), text));
}
