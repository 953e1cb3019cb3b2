# Prints each record of saquery's output on one line. $1 is the word that opens a record.
tr -s ' \t\n.' ' ' | sed "s/ *$1 [A-Za-z]* *dump: */\n/g; s/ *\$//"
