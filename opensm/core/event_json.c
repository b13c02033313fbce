/* Events as the log and the webhook give them. It needs no loop, so any thread may call it. */
#include "core/events.h"

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { "error", "warning", "info", "debug" };

	return names[severity];
}

json_t *event_json(const struct event *event)
{
	static const char *const keys[2][2] = { { "node_guid", "port" },
						{ "peer_guid", "peer_port" } };
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((gint64)(event->wall_ms / 1000));
	g_autofree char *seconds = g_date_time_format(time, "%FT%T");
	g_autofree char *text = g_utf8_make_valid(event->text, -1);
	json_t *object = json_pack(
		"{so sI ss ss ss}", "time",
		json_sprintf("%s.%03uZ", seconds, (unsigned)(event->wall_ms % 1000)), "time_ms",
		(json_int_t)event->wall_ms, "severity", severity_name(event->type->severity),
		"type", event->type->name, "text", text);

	for (int end = 0; end < 2 && event->places[end].node_guid; end++) {
		json_object_set_new(object, keys[end][0],
				    json_sprintf("0x%016" PRIx64, event->places[end].node_guid));
		json_object_set_new(object, keys[end][1], json_integer(event->places[end].port));
	}
	return object;
}
