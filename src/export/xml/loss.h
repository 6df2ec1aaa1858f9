/* What a Loss and a WaitLoss have in common: all but the event and the source. */
#pragma once

#include "common/profile/profile.h"
#include "export/xml/tag.h"
#include "export/xml/text-writer.h"

/* `loss` has its source already, unless the tag has failed. */
int loss_read(const Profile *profile, Tag *tag, Loss *loss);

void loss_write(XmlTextWriter *out, const Loss *loss);
