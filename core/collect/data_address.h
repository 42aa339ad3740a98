/* What a sample's data address points into. */
#pragma once

#include "core/collect/machine.h"
#include "core/model/interval.h"

struct data_address {
	struct detail detail;  /* with no DSO and no location yet */
	bool in_image;	       /* in the data of a loaded program, library or kernel */
	uint64_t image_offset; /* from its load address */
};

/* Returns the mapping of the file behind the address, or NULL. In an image, one of its code. */
const struct mapping *data_address_locate(const struct machine *machine,
					  const struct process *process,
					  const struct record *record, struct data_address *found);
