"use client";
import { useEffect, useState } from "react";

export default function Slides({ pictures }) {
  const [shown, show] = useState([]);
  useEffect(() => show(pictures), [pictures]);
  return shown.map((picture) => <img key={picture} src={picture} alt="" />);
}
