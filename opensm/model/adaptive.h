/* What is known of one switch's adaptive routing. docs/internals/adaptive.md has a drawing. */
#pragma once

#include <glib.h>

#include "ib/smp.h"

enum adaptive {
	ADAPTIVE_OFF,
	ADAPTIVE_OURS,	    /* on, by the tables that we have written or read */
	ADAPTIVE_FOREIGN,   /* on, by tables that we do not know */
	ADAPTIVE_INHERITED, /* the same, but they are being read, and stay if they equal ours */
	ADAPTIVE_TO_STOP,   /* on, and the next sweep turns it off before anything else */
	ADAPTIVE_STUCK,	    /* it will not turn it off */
};

enum adaptive_table { TABLE_GROUPS, TABLE_ENTRIES, ADAPTIVE_TABLES };

struct adaptive_block {
	enum __attribute__((packed)) {
		BLOCK_UNKNOWN,
		BLOCK_WRITTEN,
		BLOCK_READ,
	} state;
	uint8_t data[SMP_DATA_SIZE];
};

struct adaptive_switch {
	GArray *tables[ADAPTIVE_TABLES]; /* of struct adaptive_block; may be NULL */
	uint8_t info[SMP_DATA_SIZE];	 /* ARInfo */
	const char *declined;		 /* why it stays static: a clause about "it" */
	bool asked;			 /* whether it has adaptive routing */
	bool capable, info_known;
	bool rigid;	   /* it has refused a write while it was on */
	bool in_step;	   /* it holds just what the published routes ask for */
	bool reads_first;  /* it may hold our tables from before */
	uint8_t subgroups; /* the value of AR_SUBGROUPS_ACTIVE that is being tried */
	uint8_t proofs;	   /* a bit for each Get that has confirmed the size of a table */
	uint8_t silences;  /* in a row */
};

static inline void adaptive_forget_tables(struct adaptive_switch *ar)
{
	g_clear_pointer(&ar->tables[TABLE_GROUPS], g_array_unref);
	g_clear_pointer(&ar->tables[TABLE_ENTRIES], g_array_unref);
	ar->in_step = false;
}

static inline void adaptive_forget(struct adaptive_switch *ar)
{
	adaptive_forget_tables(ar);
	*ar = (struct adaptive_switch){ 0 };
}
