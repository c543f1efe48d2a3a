/* The layout that makes a kernel's stores follow its loops. */
#ifndef WF_LAYOUT_H
#define WF_LAYOUT_H

#include "fusion/lower.h"

/* Settles the home of a store whose layout is free, and sets its index. */
void wf_lay_out_store(wf_draft *draft, wf_draft_store *store);

#endif
