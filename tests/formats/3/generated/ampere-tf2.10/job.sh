#!/bin/sh
envgen run --name project-ampere-tf2.10 python train.py

