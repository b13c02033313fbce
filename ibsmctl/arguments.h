/* The words of a synopsis: what each means, how its value is read, and what it may be. */
#pragma once

#include "cli.h"

struct argument {
	const char *word; /* NODE, or --since */
	const char *key;  /* in the request */
	/* NULL for a flag. Gives NULL if the text is not what `help` describes. */
	json_t *(*parse)(const char *text);
	const char *help;
	const char *choices; /* separated by spaces */
	char letter;
	bool repeats; /* its values make an array; otherwise the last counts */
};

const struct argument *argument_find(const char *word);
/* The words of a synopsis, without brackets. */
GStrv synopsis_words(const char *synopsis);
/* Whether words[at] is an option that is followed by its value's name. */
bool takes_value(char *const *words, unsigned at);

/* The request that a command line stands for; argv[0] is the command. NULL after saying why not. */
json_t *parse_arguments(struct cli *cli, const char *synopsis, int argc, char **argv);

bool global_takes_value(const char *word);
/* Takes --json, --socket and the like out of argv. False after saying why not. */
bool take_global_options(struct cli *cli, GPtrArray *words);
/* `when` is auto, always or never. False after saying that it is not. */
bool set_colour(struct cli *cli, const char *when);
