#include "console/client.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "console/call.h"

/* How often to see whether a peer that has nothing more to say is still there to be answered. */
enum { PRESENCE_CHECK_MS = 1000 };
enum { RECEIVE_BYTES = 64 * 1024 };

struct client {
	struct console_scheduler *scheduler;
	GQueue *clients;
	GList link;
	int fd;
	uv_poll_t poll;
	struct turn turn;
	struct timer *presence;
	bool may_change, is_root;

	GString *in;
	bool ended; /* nothing more will be read */
	struct call *call;
	bool asleep;
	GString *out;
	size_t sent;
};

static void ready(uv_poll_t *poll, int status, int events)
{
	struct client *client = poll->data;

	uv_poll_stop(poll);
	scheduler_queue(client->scheduler, &client->turn);
}

static void check_presence(void *arg)
{
	struct client *client = arg;

	if (send(client->fd, "", 0, MSG_NOSIGNAL) < 0 && errno != EAGAIN)
		client_close(client);
	else if (client->asleep)
		timer_start(client->presence, PRESENCE_CHECK_MS);
}

/* Starts the call of the first whole line, if there is one; blank lines are passed over. */
static void take_request(struct client *client)
{
	size_t blank = 0;

	while (blank < client->in->len && g_ascii_isspace(client->in->str[blank]))
		blank++;

	const char *line = client->in->str + blank;
	size_t length = client->in->len - blank, used = blank;
	const char *newline = memchr(line, '\n', length);

	if (newline)
		length = newline - line;
	else if (length > request_bytes_max(client->may_change))
		client->ended = true;
	if (length && (newline || client->ended)) {
		client->call = call_new(client->scheduler, line, length, client->may_change,
					&client->turn);
		if (client->may_change)
			client->call->who = client->is_root ? "root" : g_get_user_name();
		used += length;
	}
	g_string_erase(client->in, 0, (gssize)used);
}

static void receive(struct client *client)
{
	take_request(client);
	if (client->call || client->ended)
		return;

	char bytes[RECEIVE_BYTES];
	size_t room = request_bytes_max(client->may_change) + 1 - client->in->len;
	ssize_t count = recv(client->fd, bytes, MIN(sizeof(bytes), room), 0);

	if (count > 0)
		g_string_append_len(client->in, bytes, count);
	else if (!count || (errno != EAGAIN && errno != EINTR))
		client->ended = true;
	take_request(client);
}

static void make_slice(struct client *client)
{
	enum call_progress progress = call_run(client->call, client->out);

	client->asleep = progress == CALL_ASLEEP;
	if (progress == CALL_DONE)
		g_clear_pointer(&client->call, call_free);
	g_queue_unlink(client->clients, &client->link);
	g_queue_push_tail_link(client->clients, &client->link);
}

/* False if the peer has gone. */
static bool flush(struct client *client)
{
	ssize_t count = send(client->fd, client->out->str + client->sent,
			     client->out->len - client->sent, MSG_NOSIGNAL);

	if (count < 0)
		return errno == EAGAIN || errno == EINTR;
	client->sent += count;
	if (client->sent == client->out->len) {
		g_string_truncate(client->out, 0);
		client->sent = 0;
	}
	return true;
}

static void serve(void *arg)
{
	struct client *client = arg;
	bool was_blocked = client->out->len;

	if (!was_blocked && !client->call)
		receive(client);

	bool has_work = client->call;

	if (!was_blocked && has_work)
		make_slice(client);

	bool gone = client->out->len && !flush(client);

	if (gone || (!client->out->len && !client->call && client->ended && !client->in->len))
		client_close(client);
	else if (client->out->len)
		uv_poll_start(&client->poll, UV_WRITABLE, ready);
	else if (client->call && client->asleep && !was_blocked)
		timer_start(client->presence, PRESENCE_CHECK_MS);
	else if (has_work || was_blocked)
		scheduler_queue(client->scheduler, &client->turn);
	else
		uv_poll_start(&client->poll, UV_READABLE, ready);
}

void client_open(uv_loop_t *uv, struct console_scheduler *scheduler, GQueue *clients, int fd)
{
	struct client *client = g_new0(struct client, 1);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	client->scheduler = scheduler;
	client->clients = clients;
	client->link.data = client;
	client->fd = fd;
	client->turn = (struct turn){ serve, client };
	client->presence = timer_new(scheduler->sm->loop, check_presence, client);
	client->may_change = !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
			     (peer.uid == 0 || peer.uid == geteuid());
	client->in = g_string_new(NULL);
	client->is_root = client->may_change && !peer.uid;
	client->out = g_string_new(NULL);
	uv_poll_init(uv, &client->poll, fd);
	client->poll.data = client;
	g_queue_push_tail_link(clients, &client->link);
	scheduler_queue(scheduler, &client->turn);
}

static void closed(uv_handle_t *handle)
{
	g_free(handle->data);
}

void client_close(struct client *client)
{
	g_queue_unlink(client->clients, &client->link);
	scheduler_leave(client->scheduler, &client->turn);
	timer_free(client->presence);
	g_clear_pointer(&client->call, call_free);
	g_string_free(client->in, true);
	g_string_free(client->out, true);
	uv_close((uv_handle_t *)&client->poll, closed);
	close(client->fd);
}

/* Lower is evicted sooner: read-only clients first, and among equals the idle or stalled. */
static unsigned worth(const struct client *client)
{
	return 2 * client->may_change + (client->call && !client->out->len);
}

struct client *client_to_evict(const GQueue *clients)
{
	struct client *least = clients->head->data;

	for (const GList *at = clients->head; at; at = at->next)
		if (worth(at->data) < worth(least))
			least = at->data;
	return least;
}
