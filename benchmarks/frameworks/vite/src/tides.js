const table = fetch(new URL("./tables/tides.bin", import.meta.url));
table.then((answer) => answer.arrayBuffer()).then((bytes) => postMessage(bytes.byteLength));
