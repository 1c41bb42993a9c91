name: imq
