/* The order of the doctor's findings, which the daemon and its client both add to. */
#pragma once

enum rank {
	/* Notes: worth knowing. */
	RANK_SCATTERED = 1,
	RANK_POOR_ROUTES,
	RANK_OLD_ERRORS,
	RANK_SET_ASIDE,
	RANK_ABSENT_MEMBER,
	RANK_NEW_CABLE,
	RANK_NO_STANDBY,
	RANK_FEW_ERRORS,
	RANK_WAITS,
	RANK_ABSENT_NODE,
	RANK_DROPPED_TWICE,

	/* Warnings: the fabric works, but worse than it should, or is at risk. */
	RANK_WARNING = 20,
	RANK_LOST_PACKETS,
	RANK_CONGESTED,
	RANK_STANDBY_UNFIT,
	RANK_RESTARTS,
	RANK_STORE,
	RANK_SETTINGS,
	RANK_UNKNOWN_MANAGER,
	RANK_CABLING,
	RANK_MUTE,
	RANK_DEGRADED,
	RANK_LOCKED_OUT,
	RANK_ERRORS,
	RANK_DROPPED_EARLIER,
	RANK_CREDIT_LOOP,

	/* Critical: traffic is being lost, or hosts are cut off. */
	RANK_CRITICAL = 40,
	RANK_INCOMPLETE,
	RANK_MANY_ERRORS,
	RANK_STUCK,
	RANK_SILENT,
	RANK_DROPPING,
	RANK_DUPLICATE_GUID,
	RANK_RIVAL_MANAGER,
	RANK_NO_MASTER,
	RANK_BLACK_HOLE,
	RANK_REFUSED_FABRIC,
};

static inline const char *rank_severity(unsigned rank)
{
	return rank >= RANK_CRITICAL ? "critical" : rank >= RANK_WARNING ? "warning" : "note";
}
