/* Unwinds and names the frames of one sample. The calls are as in struct runtime_ops. */
#pragma once

#include "sources/symbolize/hotspot/jvm.h"

bool frames_find_caller(struct jvm *jvm, const struct native_frame *frame,
			const struct register_state *regs, const struct stack_dump *dump,
			struct register_state *caller);
void frames_symbolize(struct jvm *jvm, const struct user_state *user,
		      const struct native_frame *frames, size_t count, struct mixed_stack *stack);
