"""The records of a data set that are not chats: ids and labels, pairs, plain texts and words."""
