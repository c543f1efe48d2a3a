/* What a step computes, for people. */
#ifndef WF_DESCRIBE_H
#define WF_DESCRIBE_H

#include "fusion/lower.h"

/* "contract 3136x64 over 576, add, maximum -> f32[1,64,56,56] 'relu1'". `labels` is wf_simplify's. */
const char *wf_describe_draft(const wf_homes *homes, const wf_draft *draft, const wf_map *labels);

/* "contract_add_maximum": the start of the kernel function's name. */
const char *wf_name_draft(const wf_homes *homes, const wf_draft *draft);

#endif
