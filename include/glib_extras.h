/* What GLib lacks. */
#pragma once

#include <glib.h>
#include <stdarg.h>

/* Over a GPtrArray of pointers to `type`. The array must not change meanwhile. */
#define for_each_pointer(type, item, array)                                     \
	for (type **item##_at = (type **)(array)->pdata, *item;                 \
	     item##_at && item##_at < (type **)(array)->pdata + (array)->len && \
	     (item = *item##_at);                                               \
	     item##_at++)

/* The same over a GArray: `item` points into it. */
#define for_each_element(type, item, array)      \
	for (type *item = (type *)(array)->data; \
	     item && item < (type *)(array)->data + (array)->len; item++)

/* In a printf-like function: its text, for g_free(). `format` is its last named parameter. */
#define format_arguments(format)                                    \
	({                                                          \
		va_list arguments_;                                 \
		va_start(arguments_, format);                       \
		char *text_ = g_strdup_vprintf(format, arguments_); \
		va_end(arguments_);                                 \
		text_;                                              \
	})
