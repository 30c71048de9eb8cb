#!/bin/sh
# Chooses from texts/ what is most like your examples in good/. A few hundred examples are enough.
set -e

# This prints how well the model does on examples that it did not learn from, and its strongest words.
webtext classifier train --good good/ --bad texts/ -o mine.model
webtext build --text texts/ --set scores.mine.model=mine.model --set select.by=mine --set select.top=0.2 -o corpus

# Another threshold reuses every score.
webtext build --text texts/ --set scores.mine.model=mine.model --set select.by=mine --set select.top=0.1 -o corpus

# A takedown leaves the tokenizer and all other documents as they are.
webtext remove corpus --domain example.com
webtext verify corpus
