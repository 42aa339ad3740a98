/*
 * A cell's weight and time are stored as their difference from a prediction: that they go with the
 * samples as they did in the last cell of that CPU. For a clock at a fixed rate both are then 0.
 */
#pragma once

#include "core/model/interval.h"

/* Zeroed for each packet. */
struct cell_model {
	struct cell_precedent {
		uint64_t period, weight;
		float seconds;
		bool is_set;
	} cpus[256], latest;
};

static inline struct cell_precedent cell_precedent(const struct cell_model *model, int cpu)
{
	const struct cell_precedent *own = &model->cpus[(uint8_t)cpu];

	return own->is_set ? *own : model->latest;
}

static inline uint64_t predict_weight(const struct cell_precedent *last, uint32_t samples)
{
	return last->period * samples;
}

static inline uint32_t bits_of_float(float number)
{
	uint32_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return bits;
}

/* As the bits of a float. Each step is exact or correctly rounded, so all machines agree. */
static inline uint32_t predict_seconds(const struct cell_precedent *last, uint64_t weight)
{
	if (weight == last->weight || !last->weight || !(last->seconds > 0))
		return bits_of_float(last->seconds);
	return bits_of_float(last->seconds * (float)weight / (float)last->weight);
}

static inline void cell_model_learn(struct cell_model *model, const struct cell *cell)
{
	model->latest = model->cpus[(uint8_t)cell->cpu] =
		(struct cell_precedent){ cell->samples > 1 ? cell->weight / cell->samples
							   : cell->weight,
					 cell->weight, cell->cpu_seconds, true };
}
