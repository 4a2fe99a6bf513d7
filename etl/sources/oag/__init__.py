"""The JSON format of OAG and the AMiner citation network, shared by the MAG and AMiner readers."""
