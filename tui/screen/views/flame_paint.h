/* What a flame graph's boxes say: their names, figures and colours. */
#pragma once

#include "core/query/baseline.h"
#include "tui/screen/app.h"
#include "tui/screen/views/flame_layout.h"

struct flame_data {
	const struct app *app;
	struct calltree tree, before; /* each has no nodes if there is nothing to show */
	struct table totals_before;
	enum measure measure;
	char searched[FILTER_SIZE];
	ARRAY(bool) matches; /* for each node, during a search */
	uint64_t matched_weight;
};

/* A zeroed one is ready for this. */
void flame_data_renew(struct flame_data *data, const struct app *app);
void flame_data_deinit(struct flame_data *data);
void flame_data_search(struct flame_data *data, const char *text);
/* For the title: what the colours mean, or how much matches. To be freed. */
char *flame_data_remark(const struct flame_data *data);

bool flame_node_matches(const struct flame_data *data, uint32_t node);
/* To be freed. */
char *flame_node_text(const struct flame_data *data, const struct call_node *node);
void flame_paint(const struct flame_data *data, uint32_t index, bool selected, struct pen *pen);
void flame_describe(const struct flame_data *data, const struct call_node *node,
		    struct description *description);
