/* A scheduler's jobs, as the console's commands for them. */
#include "api/body.h"
#include "api/routes.h"

static void write_job(struct exchange *exchange, char *row)
{
	exchange_separate(exchange);
	append_text(exchange->reply, row);
}

void get_jobs(struct exchange *exchange)
{
	append_text(exchange->reply, "[");
	exchange_ask(exchange, json_pack("{ss}", "command", "jobs"), write_job, close_reply);
}

void start_job(struct exchange *exchange)
{
	body_allow_only(exchange, (const char *const[]){ "hosts", NULL });
	exchange_ask(exchange,
		     json_pack("{ss ss sO*}", "command", "job-start", "job",
			       exchange->parameters[0], "hosts",
			       body_required(exchange, "hosts", BODY_TEXT)),
		     NULL, reply_with_result);
}

void end_job(struct exchange *exchange)
{
	exchange_ask(exchange,
		     json_pack("{ss ss}", "command", "job-end", "job", exchange->parameters[0]),
		     NULL, reply_with_result);
}
