/* The handlers of the console's commands, and the table that leads a request to one. */
#pragma once

#include "console/call.h"

/* Checks the request against its command's row, and names the first step or fails the call. */
void command_dispatch(struct call *call, bool may_change);

/* status.c */
call_step_fn show_status, show_managers;
/* inventory.c */
call_step_fn show_nodes, show_ports, show_links;
/* losses.c */
call_step_fn show_losses;
/* lookup.c */
call_step_fn show_expansion;
/* vports.c */
call_step_fn show_vports;
/* counters.c */
call_step_fn show_counters, do_poll, do_clear, do_interval;
/* routes.c */
call_step_fn show_routes, show_balance, show_path;
/* jobs.c */
call_step_fn show_jobs, do_job_start, do_job_end;
/* records.c */
call_step_fn show_groups, show_members, show_services;
/* settings.c */
call_step_fn show_config, do_reload, do_log_level;
/* actions.c */
call_step_fn do_sweep, do_sweep_switch, do_port_action, do_handover, do_priority;
extern const struct event_type console_action;
/* backup.c */
call_step_fn do_backup, do_restore, show_guid2lid;
/* forget.c */
call_step_fn do_forget;
/* keys.c */
call_step_fn show_port_key, do_port_trust;
/* devices.c */
call_step_fn show_inventory, show_inventory_cables;

/* survey.c */
call_step_fn do_survey;
/* audit.c */
call_step_fn show_audit;
/* For `status`; null unless this is an observer. */
json_t *describe_observer(const struct manager *manager);
/* reroute.c */
call_step_fn do_reroute;
/* partitions.c */
call_step_fn show_partitions, show_partition_members, show_partitions_of;
/* metrics.c: the values of "traffic", from the least detail to the most, and then NULL. */
extern const char *const traffic_details[];
#define TRAFFIC_HINT "traffic is none, switches or ports"
/* events.c */
call_step_fn show_event_types;
/* Gathered by list_event_types.py, in order of name. The last has none. */
extern const struct event_type all_event_types[];
/* Each in a file of its name. */
call_step_fn do_partition_change, do_partition_check, show_partition_export;
call_step_fn show_events, show_topology, show_doctor, show_top, show_changes, show_metrics;

const char *sm_state_name(enum sm_state state);
const char *own_state_name(const struct sm *sm);
/* Takes the next step once the counters are fresh, if the fabric is small enough for that. */
void freshen_counters(struct call *call, call_step_fn *then);
/* Writes who would gain or lose which partition under another policy. */
void list_membership_changes(struct call *call, const struct policy *next);
/* Answers with a long text, which has its NUL, in pieces. Takes the reference. */
void call_long_text(struct call *call, GBytes *text);
/* False if the call failed. */
bool parse_severity(struct call *call, const char *name, enum severity *severity);
/* Ends the call after the next sweep, with a message that opens with this text. */
void await_sweep(struct call *call, const char *format, ...) G_GNUC_PRINTF(2, 3);
