/* Reads a symbolizer's answers, which a crafted file may have dictated. A bad one is -EBADMSG. */
#pragma once

#include "common/naming/question.h"
#include "common/profile/catalog.h"
#include "common/unwind/rule.h"

/* Each gives as many results as the question has numbers. */
int answer_read_locations(const Buffer *answer, const Question *question, Catalog *catalog,
                          uint32_t *out_locations);
int answer_read_rules(const Buffer *answer, const Question *question, UnwindRow *out_rows);

/* Gives one result for each pair of numbers. */
int answer_read_code(const Buffer *answer, const Question *question, uint8_t *out_code,
                     bool *out_ok);
